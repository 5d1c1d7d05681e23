"""Limits on input, and the memory budget. Each is listed in docs/reference/limits.md."""

import math
import re

from bnframe.core.errors import OptionError, TooLargeError

MAX_FILE_BYTES = 256 * 2**20
MAX_SHEET_ROWS = 2**20  # as in Excel
MAX_WORKBOOK_BYTES = 2**31  # unpacked
MAX_CELLS = 2**26  # in all the tables of one network
MAX_PARENTS = 60  # numpy arrays have at most 64 axes
MAX_STATES = 2**15 - 1  # a state's code fits in two bytes
MAX_MAGNITUDE = 1e100  # of a continuous value or parameter, so that its square is still a float
MAX_ACCUMULATORS = 20_000  # causes of the gates that one exact question turns into chains
MAX_EQUATION_LENGTH = 1_000_000  # characters
MAX_EQUATION_DEPTH = 100  # terms within terms
MAX_CASES = 2**20  # combinations of the discrete parents of numbers that one row of EM leaves open
MAX_BINS = 1000  # intervals into which `save` cuts a continuous variable
MAX_DISCRETISED_CELLS = 2**22  # in all the tables that this makes
MAX_DRAWN = 3000  # variables
MAX_HIDDEN_STATES = 100
MAX_REGIMES = 1000  # different sets of variables that the experiments of one table set
MAX_ADJUSTMENT_SETS = 1000  # that are listed for one effect
MAX_EQUIVALENTS = 256  # sets of parents of a cause, over which an effect's range is found
MAX_STRATA = 2**22  # combinations of states in an effect's estimate from rows
MAX_RESAMPLES = 100_000  # for the interval of an effect
MAX_TESTS = 50_000  # of independence, in one check
MAX_TESTED_CELLS = 2**16  # in the counts for one of those
MAX_THIN_ROWS = 1000  # that a check lists
MAX_SAMPLES = 10**11  # rows
MAX_SCENARIOS = 1000  # in a table
MAX_STEPS = 10**7  # of a dynamic network, in one run or one table
MAX_UNROLLED = 500_000  # variables
MAX_FRONTIER = 2**22  # cells in the exact belief that passes through one step
MAX_TRACED_ROWS = 1000  # of one stage of a trace
MAX_TOP = 10_000  # explanations
DEFAULT_MEMORY = 4 * 2**30

_UNITS = "BKMGTP"


def check_table_size(name: str, shape: tuple[int, ...], already: int = 0) -> None:
    """Refuse a table that would take a network past the limits, before it is allocated.

    Args:
        name: The variable, for the message.
        shape: The table's shape, (*parents, variable).
        already: The number of cells in the network's other tables.

    Raises:
        TooLargeError: There are too many cells or too many parents.

    Example:
        >>> from bnframe.plugin import check_table_size
        >>> check_table_size("Y", (2,) * 31)
        Traceback (most recent call last):
        bnframe.core.errors.TooLargeError: the table of Y needs 2,147,483,648 (2^31) cells ...
    """
    cells, parents = math.prod(shape), len(shape) - 1
    if cells + already > MAX_CELLS:
        raise TooLargeError(
            f"the table of {name} needs {magnitude(cells)} cells for its {parents} parents, "
            f"which takes the network past the limit of {MAX_CELLS:,}; give it fewer parents"
        )
    if parents > MAX_PARENTS:
        raise TooLargeError(f"{name} has {parents} parents; the limit is {MAX_PARENTS}")


def magnitude(count: int) -> str:
    """Write a count of any size in a few characters, for a message.

    Args:
        count: The count.

    Returns:
        Its digits if they are few, and otherwise a power of 2.

    Example:
        >>> from bnframe.plugin import magnitude
        >>> magnitude(4096), magnitude(2**100)
        ('4,096', '2^100')
    """
    if count < 10**9:
        return f"{count:,}"
    if count < 10**15:
        return f"{count:,} (2^{math.log2(count):.3g})"
    return f"2^{math.log2(count):.0f}"


def parse_bytes(size: int | str) -> int:
    """Read an amount of memory such as 4GiB, 500M or 1000000. Units are powers of 1024."""
    number = r"\d{1,99}(?:\.\d*)?(?:E\d{1,2})?"  # few enough digits that no float overflows
    match = re.fullmatch(rf"({number}) *([KMGTP]?)I?B?", str(size).strip().upper())
    count = int(float(match[1]) * 1024 ** _UNITS.index(match[2] or "B")) if match else 0
    if count == 0:
        raise OptionError(f"`max_memory` must be a size such as 512MiB or 8GiB, not {size!r}")
    return count


def format_bytes(size: int) -> str:
    """Write an amount of memory with a binary unit."""
    power = max(size.bit_length() - 1, 0) // 10
    if power >= len(_UNITS):
        return f"2^{math.log2(size):.0f} bytes"
    return f"{size / 1024**power:.4g} {_UNITS[power]}iB" if power else f"{size} B"


def check_memory(what: str, needed: int, budget: int, remedy: str = "") -> None:
    """Refuse work that needs more memory than the budget.

    Args:
        what: The work, as the subject of the message.
        needed: The bytes that it needs.
        budget: The bytes that the user allows.
        remedy: What the user could do other than raise the budget.

    Raises:
        TooLargeError: More is needed than the budget.

    Example:
        >>> from bnframe.plugin import check_memory
        >>> check_memory("the joint table", needed=2**30, budget=2**20)
        Traceback (most recent call last):
        bnframe.core.errors.TooLargeError: the joint table needs 1 GiB and the budget is 1 MiB...
    """
    if needed > budget:
        alternative = f", or {remedy}" if remedy else ""
        raise TooLargeError(
            f"{what} needs {format_bytes(needed)} and the budget is {format_bytes(budget)}; "
            f"raise `max_memory`{alternative}"
        )
