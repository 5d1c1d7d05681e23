"""The inner loops of the frontier algorithm, which `frontier.py` describes.

A `plan` is four arrays: where each slice's operations start, the operations, their members, and
room for their indices. `data` is the `values`, `is_set` and `steps` of some sequences, and then the
`numbers`, which hold every factor. `history` has a row for each step from the row `first` on. That
row begins with the message that enters the step, and goes on with the output of each operation.

A message has an axis for each member of the frontier that is blank, so what is observed costs
nothing. An operation's indices depend only on which members those are, and are kept until that
changes.
"""

import math
from typing import Any

import numpy as np

from bnframe.hooks.jit import bare_kernel, kernel

SUM, LOG_SUM, LOG_MAX = range(3)
"""The arithmetics: probabilities, their logarithms, and logarithms with the maximum for the sum."""

SMALLEST = 1e-150
"""The product of two numbers that are at least this cannot underflow."""

NONE = -1
ONE = 0
"""The place in `numbers` of the factor 1, which stands in for a table that an intervention cuts."""

_LONG_RUN = 8  # neighbouring cells that are treated alike, from which a loop of their own pays
_index = np.uint64  # With an unsigned index, numba need not test for a negative one.


@bare_kernel
def measure(plan: Any, data: Any, first: int, inputs: Any, outputs: Any) -> None:
    """Find the most cells that enter and leave each operation, as floats that cannot overflow."""
    starts, operations, members, _ = plan
    values, _, steps, _ = data
    for row in range(first, len(steps)):
        number = min(steps[row], len(starts) - 2)
        for place in range(starts[number], starts[number + 1]):
            entering, leaving = 1.0, 1.0
            for at in range(operations[place].first_member, operations[place].end_member):
                member = members[at]
                if math.isnan(values[row - member.lag, member.process]):
                    entering *= 1 if member.is_new else member.states
                    leaving *= member.states if member.is_kept else 1
            inputs[place] = max(inputs[place], entering)
            outputs[place] = max(outputs[place], leaving)


@kernel
def place(plan: Any, inputs: Any, outputs: Any, limit: int) -> Any:
    """Give each operation room for those cells in the history, and for its indices.

    It returns the most cells of any frontier and, unless that is past the limit, those of a message
    between steps, of a row of the history, and of all the indices.
    """
    starts, operations, _, _ = plan
    largest = max(inputs.max(), outputs.max())
    if largest > limit:
        return largest, 0, 0, 0
    message = 1
    for number in range(len(starts) - 1):
        message = max(message, int(inputs[starts[number]]), int(outputs[starts[number + 1] - 1]))
    width, index_count = 0, 0
    for number in range(len(starts) - 1):
        source, end = 0, message
        for at in range(starts[number], starts[number + 1]):
            operation = operations[at]
            operation.input, operation.output, operation.first_index = source, end, index_count
            source, end = end, end + int(outputs[at])
            index_count += int(inputs[at])
        width = max(width, end)
    return largest, message, width, index_count


@bare_kernel
def _aim(operation: Any, members: Any, values: Any, is_set: Any, row: int) -> bool:
    """Point an operation at the part of its factor that one row's findings leave.

    The result is whether its indices must be listed again.
    """
    is_cut = operation.process != NONE and is_set[row, operation.process]
    has_changed = is_cut != operation.is_cut or not operation.inputs
    base = operation.offset + row * operation.row_stride
    operation.first_state = 0
    for at in range(operation.first_member, operation.end_member):
        member = members[_index(at)]
        value = values[_index(row - member.lag), _index(member.process)]
        is_blank = math.isnan(value)
        has_changed |= is_blank != member.is_blank
        member.is_blank = is_blank
        if not is_blank:
            base += int(value) * member.stride
            if member.is_new:
                operation.first_state = int(value)
    operation.is_cut = is_cut
    operation.base = ONE if is_cut else base
    return bool(has_changed)


@bare_kernel
def _list_indices(operation: Any, members: Any, indices: Any) -> None:
    """For each cell that enters, list its cell in the factor and its cell in the output.

    Both are for the first state of the new variable. The members come with the fastest axis first.
    """
    start = operation.first_index
    indices[start, 0], indices[start, 1] = 0, 0
    operation.inputs, operation.outputs, operation.states = 1, 1, 1
    operation.factor_stride, operation.output_stride = 0, 0
    operation.passed, operation.summed = 1, 1
    for at in range(operation.first_member, operation.end_member):
        member = members[at]
        if not member.is_blank:
            continue
        factor_stride = 0 if operation.is_cut else member.stride
        output_stride = operation.outputs if member.is_kept else 0
        if member.is_new:
            operation.states = member.states
            operation.factor_stride, operation.output_stride = factor_stride, output_stride
        else:
            for state in range(1, member.states):
                for cell in range(start, start + operation.inputs):
                    copy = cell + state * operation.inputs
                    indices[copy, 0] = indices[cell, 0] + state * factor_stride
                    indices[copy, 1] = indices[cell, 1] + state * output_stride
            if operation.passed == operation.inputs == output_stride and not factor_stride:
                operation.passed *= member.states
            if operation.summed == operation.inputs and not member.is_kept:
                operation.summed *= member.states
            operation.inputs *= member.states
        if member.is_kept:
            operation.outputs *= member.states


@bare_kernel
def forward(
    plan: Any, data: Any, history: Any, first: int, arithmetic: int, sums: Any, log_likelihoods: Any
) -> bool:
    """Fill in the history, whose last row gets only its message. It is False on underflow.

    `sums` is room for as many numbers as a row of the history has.
    """
    starts, operations, members, indices = plan
    values, is_set, steps, numbers = data
    for line in range(len(history) - 1):
        row = first + line
        messages = history[line]
        if steps[row] == 0:
            messages[0] = 1.0 if arithmetic == SUM else 0.0
        number = min(steps[row], len(starts) - 2)
        for place in range(starts[number], starts[number + 1]):
            operation = operations[place]
            if _aim(operation, members, values, is_set, row):
                _list_indices(operation, members, indices)
            if arithmetic == SUM:
                if not _multiply_and_sum(operation, indices, numbers, messages):
                    return False
            else:
                _add_and_maximise(operation, indices, numbers, messages)
                if arithmetic == LOG_SUM:
                    _add_the_rest(operation, indices, numbers, messages, sums)
        last = operations[starts[number + 1] - 1]
        log_likelihoods[row] += _normalise(last, messages, arithmetic, history[line + 1])
    return True


@bare_kernel
def _multiply_and_sum(operation: Any, indices: Any, numbers: Any, messages: Any) -> bool:
    """Carry out an operation, and say whether its output is safe from underflow."""
    inputs, passed, summed = operation.inputs, operation.passed, operation.summed
    entering = messages[operation.input : operation.input + inputs]
    leaving = messages[operation.output : operation.output + operation.outputs]
    listed = indices[operation.first_index :]
    for cell in range(len(leaving)):
        leaving[cell] = 0.0
    for state in range(operation.states):
        factor = numbers[operation.base + state * operation.factor_stride :]
        output = leaving[state * operation.output_stride :]
        if passed >= _LONG_RUN:
            for first in range(0, inputs, passed):
                number, start = factor[listed[first, 0]], listed[first, 1]
                for cell in range(passed):
                    output[_index(start + cell)] += number * entering[_index(first + cell)]
        elif summed >= _LONG_RUN:
            for first in range(0, inputs, summed):
                total = 0.0
                for cell in range(first, first + summed):
                    total += factor[listed[_index(cell), 0]] * entering[_index(cell)]
                output[listed[first, 1]] += total
        else:
            for cell in range(inputs):
                output[listed[cell, 1]] += factor[listed[cell, 0]] * entering[cell]
    is_safe = True
    for cell in range(len(leaving)):
        is_safe &= (leaving[cell] >= SMALLEST) | (leaving[cell] == 0)
    return is_safe


@bare_kernel
def _add_and_maximise(operation: Any, indices: Any, numbers: Any, messages: Any) -> None:
    """Give each cell of the output the largest of its terms, in logarithms."""
    for cell in range(operation.outputs):
        messages[operation.output + cell] = -math.inf
    for state in range(operation.states):
        for cell in range(operation.inputs):
            factor, target = _places(operation, indices, state, cell)
            term = messages[_index(operation.input + cell)] + numbers[factor]
            messages[target] = max(messages[target], term)


@bare_kernel
def _add_the_rest(operation: Any, indices: Any, numbers: Any, messages: Any, sums: Any) -> None:
    """Turn those largest terms into the sums of all terms, which are measured against them."""
    outputs = range(operation.output, operation.output + operation.outputs)
    for cell in outputs:
        sums[cell] = 0.0
    for state in range(operation.states):
        for cell in range(operation.inputs):
            factor, target = _places(operation, indices, state, cell)
            term = messages[_index(operation.input + cell)] + numbers[factor]
            if term > -math.inf:
                sums[target] += math.exp(term - messages[target])
    for cell in outputs:
        if sums[cell] > 1:
            messages[cell] += math.log(sums[cell])


@bare_kernel
def _places(operation: Any, indices: Any, state: int, cell: int) -> Any:
    """Where one term of an operation has its factor, and where it goes in the history's row."""
    listed = _index(operation.first_index + cell)
    factor = operation.base + state * operation.factor_stride + indices[listed, 0]
    target = operation.output + state * operation.output_stride + indices[listed, 1]
    return _index(factor), _index(target)


@bare_kernel
def _normalise(operation: Any, messages: Any, arithmetic: int, result: Any) -> float:
    """Copy an operation's output to the start of `result`, scaled to a total of 1.

    It returns the logarithm of the total that it had. An impossible message is copied as it is.
    """
    output, count = operation.output, operation.outputs
    if arithmetic == SUM:
        total = 0.0
        for cell in range(count):
            total += messages[_index(output + cell)]
        scale = 1 / total if total else 0.0
        for cell in range(count):
            result[cell] = messages[_index(output + cell)] * scale
        return math.log(total) if total else -math.inf

    log_total = -math.inf
    for cell in range(count):
        log_total = max(log_total, messages[output + cell])
    if arithmetic == LOG_SUM and log_total > -math.inf:
        total = 0.0
        for cell in range(count):
            total += math.exp(messages[output + cell] - log_total)
        log_total += math.log(total)
    for cell in range(count):
        result[cell] = messages[output + cell] - (log_total if log_total > -math.inf else 0.0)
    return log_total


@bare_kernel
def backward(
    plan: Any, data: Any, history: Any, first: int, arithmetic: int, filtered: bool, results: Any
) -> None:
    """Pass the posterior back through the history, by sharing each output's among its terms.

    `results` are the `posterior`, laid out as a row of the history, which begins with that of the
    message that leaves the last row; the `marginals`; and the `counts`, laid out as the `numbers`,
    or empty if they are not wanted. With `filtered`, each row is taken for the last.
    """
    starts, operations, members, indices = plan
    values, is_set, steps, numbers = data
    posterior, marginals, counts = results
    for line in range(len(history) - 2, -1, -1):
        row = first + line
        messages = history[line]
        number = min(steps[row], len(starts) - 2)
        for place in range(starts[number + 1] - 1, starts[number] - 1, -1):
            operation = operations[place]
            if _aim(operation, members, values, is_set, row):
                _list_indices(operation, members, indices)
            if place == starts[number + 1] - 1:
                is_last = filtered or row + 1 == len(steps) or steps[row + 1] == 0
                _begin_step(operation, messages, arithmetic, is_last, posterior)

            for cell in range(operation.input, operation.input + operation.inputs):
                posterior[_index(cell)] = 0.0
            if arithmetic == SUM:
                for cell in range(operation.output, operation.output + operation.outputs):
                    message = messages[_index(cell)]
                    posterior[_index(cell)] = posterior[_index(cell)] / message if message else 0.0
            for state in range(operation.states):
                mass = _share(
                    operation, indices, numbers, messages, arithmetic, state, posterior, counts
                )
                if operation.marginal != NONE:
                    marginals[row, operation.marginal + operation.first_state + state] = mass


@bare_kernel
def _begin_step(last: Any, messages: Any, arithmetic: int, is_last: bool, posterior: Any) -> None:
    """Give the output of a step's last operation its posterior, with the rounding taken out."""
    if is_last:
        _normalise(last, messages, arithmetic, posterior)
        if arithmetic != SUM:
            for cell in range(last.outputs):
                posterior[cell] = math.exp(posterior[cell])
    total = 0.0
    for cell in range(last.outputs):
        total += posterior[cell]
    scale = 1 / total if total else 0.0
    for cell in range(last.outputs):
        posterior[_index(last.output + cell)] = posterior[cell] * scale


@bare_kernel
def _share(
    operation: Any,
    indices: Any,
    numbers: Any,
    messages: Any,
    arithmetic: int,
    state: int,
    posterior: Any,
    counts: Any,
) -> float:
    """Add the posterior of each term with one new state to its input, and return their sum."""
    inputs, passed, total = operation.inputs, operation.passed, 0.0
    base = operation.base + state * operation.factor_stride
    output = operation.output + state * operation.output_stride
    factor, counted, listed = numbers[base:], counts[base:], indices[operation.first_index :]
    entering, shares = messages[operation.input :], posterior[operation.input :]
    leaving, ratios = messages[output:], posterior[output:]
    if arithmetic == SUM and passed >= _LONG_RUN:
        for first in range(0, inputs, passed):
            number, start, of_run = factor[listed[first, 0]], listed[first, 1], 0.0
            for cell in range(passed):
                mass = number * entering[_index(first + cell)] * ratios[_index(start + cell)]
                shares[_index(first + cell)] += mass
                of_run += mass
            total += of_run
            if len(counts):
                counted[listed[first, 0]] += of_run
        return total

    for cell in range(inputs):
        in_factor, in_output = listed[cell, 0], listed[cell, 1]
        mass = ratios[in_output]
        if arithmetic == SUM:
            mass *= entering[cell] * factor[in_factor]
        elif mass:
            mass *= math.exp(entering[cell] + factor[in_factor] - leaving[in_output])
        shares[cell] += mass
        total += mass
        if len(counts):
            counted[in_factor] += mass
    return total


@bare_kernel
def trace_back(plan: Any, data: Any, history: Any, first: int, best: int, path: Any) -> int:
    """Write the likeliest states into `path`, from a history in LOG_MAX (Viterbi, 1967).

    `best` is the cell that the path takes in the message that leaves the last row. The result is
    the cell that it takes in the message that enters the first.
    """
    starts, operations, members, indices = plan
    values, is_set, steps, numbers = data
    for line in range(len(history) - 2, -1, -1):
        row = first + line
        messages = history[line]
        number = min(steps[row], len(starts) - 2)
        for place in range(starts[number + 1] - 1, starts[number] - 1, -1):
            operation = operations[place]
            if _aim(operation, members, values, is_set, row):
                _list_indices(operation, members, indices)
            wanted, largest, best_state = _index(operation.output + best), -math.inf, 0
            for state in range(operation.states):
                for cell in range(operation.inputs):
                    factor, target = _places(operation, indices, state, cell)
                    term = messages[_index(operation.input + cell)] + numbers[factor]
                    if target == wanted and term > largest:
                        largest, best_state, best = term, state, cell
            if operation.process != NONE:
                path[row, operation.process] = operation.first_state + best_state
    return best
