"""The tree of an equation, the functions that it may call, and how a tree is written as text.

Only syntax is here. What each function computes is in the folder `equations/`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from bnframe.core.errors import NetworkError

NUMBER, VARIABLE, STATE = "number", "variable", "state"

COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
SELECTIONS = ("If", "Choose", "Switch")

# In these signatures, "..." stands for any number of further arguments, and brackets enclose one
# that may be left out. A function that has no arguments is a constant.
DISTRIBUTIONS = {
    "Bernoulli": "p",
    "Beta": "a, b",
    "Binomial": "n, p",
    "Categorical": "p0, ...",
    "CustomPDF": "x1, x2, ..., y1, y2, ...",
    "Exponential": "rate",
    "Gamma": "shape, scale",
    "Lognormal": "mu, sigma",
    "Normal": "mean, sd",
    "Poisson": "mean",
    "Steps": "x0, x1, ..., y1, ...",
    "StudentT": "df",
    "Triangular": "low, mode, high",
    "TruncNormal": "mean, sd, low, [high]",
    "Uniform": "low, high",
    "Weibull": "scale, shape",
}
_OF_ONE_NUMBER = """
    Abs Acos Asin Atan Ceil Cos Cosh Erf Exp Fact FactDouble Floor GammaLn Ln Log10 Log2 Logistic
    Not Pow10 Round Sign Sin Sinh Sqrt SqrtPi Tan Tanh Truncate
"""
_OF_MANY_NUMBERS = "And GCD LCM Max Min Multinomial Or Sum SumSq Xor"
SIGNATURES = {
    **DISTRIBUTIONS,
    **dict.fromkeys(["False", "Inf", "Pi", "True"], ""),
    **dict.fromkeys(_OF_ONE_NUMBER.split(), "x"),
    **dict.fromkeys(_OF_MANY_NUMBERS.split(), "x, ..."),
    "Atan2": "y, x",
    "Choose": "position, value0, ...",
    "Combin": "n, k",
    "If": "condition, then, otherwise",
    "Interval": "x, edge0, edge1, ...",
    "Log": "x, [base]",
    "Mod": "x, divisor",
    "NormDist": "x, mean, sd, cumulative",
    "Pow": "x, power",
    "Switch": "x, case, value, ..., [otherwise]",
    "Trim": "x, low, high",
}

# Any character outside ASCII may be in a name, since `\w` leaves out the vowels of some scripts.
BARE_NAME = r"(?:[A-Za-z_]|[^\x00-\x7f\s])(?:[A-Za-z0-9_.]|[^\x00-\x7f\s])*(?:\[[0-9]+\])?"

# How tightly each operator binds its operands.
CONDITIONAL, OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM = range(10)


@dataclass(frozen=True, slots=True)
class Term:
    """One node of an equation's tree.

    A sum or a product is one node, however many operands it has. What a sum subtracts is wrapped
    in a `-` of one operand, and what a product divides by is wrapped in a `/` of one operand.
    `?:` and the logical operators become the functions `If`, `And`, `Or` and `Not`.

    Args:
        symbol: "number", "variable" or "state"; one of `+ - * / ^ = <> < <= > >=`; or a
            function's name, spelt as in docs/reference/equations.md.
        operands: What the operator or the function is applied to.
        value: The number, or the name of the variable or the state.
        start: Where the term is in the text, counting from 0. Equality ignores it.

    Example:
        >>> tree = bf.equation("normal(2 * X, 1)").tree
        >>> tree.symbol, [str(operand) for operand in tree.operands]
        ('Normal', ['2*X', '1'])
    """

    symbol: str
    operands: tuple[Term, ...] = ()
    value: Any = None
    start: int = field(default=0, compare=False)

    def __str__(self) -> str:
        return _written(self)[0]

    def __repr__(self) -> str:
        return f"<Term {self}>"


def number(value: float, start: int = 0) -> Term:
    """The term for a number."""
    return Term(NUMBER, value=float(value), start=start)


def walk(tree: Term) -> Iterator[Term]:
    """Every term of a tree, each before its operands."""
    pending = [tree]
    while pending:
        term = pending.pop()
        yield term
        pending += reversed(term.operands)


def is_random(tree: Term) -> bool:
    """Whether there is a distribution anywhere in a tree."""
    return any(term.symbol in DISTRIBUTIONS for term in walk(tree))


def branch_places(selection: Term) -> list[int]:
    """Which operands of an If, a Choose or a Switch can become its value."""
    count = len(selection.operands)
    if selection.symbol != "Switch":
        return list(range(1, count))
    has_otherwise = count % 2 == 0
    return [*range(2, count, 2), *([count - 1] if has_otherwise else [])]


def substituted(tree: Term, replacements: dict[int, Term]) -> Term:
    """A tree in which each leaf that starts at one of the given places is replaced."""
    if not tree.operands:
        return replacements.get(tree.start, tree)
    operands = [substituted(operand, replacements) for operand in tree.operands]
    return replace(tree, operands=tuple(operands))


def located_error(problem: str, start: int, variable: str | None) -> NetworkError:
    """The error for a problem at a place in the text of a variable's equation."""
    whose = "the equation" if variable is None else f"the equation of {variable}"
    return NetworkError(f"in {whose}, at character {start + 1:,}: {problem}", variable)


def shortened(text: str, limit: int = 60) -> str:
    """The start of a text that may be too long for a message."""
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def _written(term: Term) -> tuple[str, int]:
    """A term's text, and how tightly its outermost operator binds.

    Signs and powers that meet are always bracketed, since languages differ on `-x^2` and `a^b^c`.
    """
    symbol, operands = term.symbol, term.operands
    if symbol == NUMBER:
        text = repr(term.value).removesuffix(".0").replace("inf", "Inf()")
        return text, SIGN if text.startswith("-") else ATOM
    if symbol == VARIABLE:
        is_bare = re.fullmatch(BARE_NAME, term.value) and term.value.lower() != "not"
        return term.value if is_bare else _quoted(term.value, "`"), ATOM
    if symbol == STATE:
        return _quoted(term.value, '"'), ATOM
    if symbol == "-":
        return "-" + _bracketed(operands[0], ATOM), SIGN
    if symbol == "/":
        return "1/" + _bracketed(operands[0], SIGN), PRODUCT
    if symbol == "^":
        return f"{_bracketed(operands[0], ATOM)}^{_bracketed(operands[1], ATOM)}", POWER
    if symbol in COMPARISONS:
        return _bracketed(operands[0], SUM) + symbol + _bracketed(operands[1], SUM), COMPARISON
    if symbol in ("+", "*"):
        inverse, binding = ("-", SUM) if symbol == "+" else ("/", PRODUCT)
        pieces = [_bracketed(operands[0], binding + 1)]
        for operand in operands[1:]:
            if operand.symbol == inverse:
                pieces += [inverse, _bracketed(operand.operands[0], binding + 1)]
            else:
                pieces += [symbol, _bracketed(operand, binding + 1)]
        return "".join(pieces), binding
    return f"{symbol}({','.join([_written(operand)[0] for operand in operands])})", ATOM


def _bracketed(term: Term, least_binding: int) -> str:
    text, binding = _written(term)
    return text if binding >= least_binding else f"({text})"


def _quoted(name: str, mark: str) -> str:
    return mark + name.replace(mark, 2 * mark) + mark
