"""The arithmetic on one run of terms, for `single.py`. Each operand is an array and a start in it.

A run is taken four numbers at a time, and then two and one for what is left over.
"""

from typing import Any

import numpy as np

from bnframe_plugins.inference.circuit.vectors import broadcast, inline, load, store, total


@inline
def add_scaled(sums: Any, at: int, first: Any, start: int, scale: float, length: int) -> None:
    """sums[at + k] += first[start + k] * scale"""
    k = 0
    while k + 4 <= length:
        product = load(first, start + k, 4) * broadcast(scale, 4)
        store(sums, at + k, load(sums, at + k, 4) + product)
        k += 4
    if length & 2:
        pair = load(first, start + k, 2) * broadcast(scale, 2)
        store(sums, at + k, load(sums, at + k, 2) + pair)
        k += 2
    if length & 1:
        sums[np.uint64(at + k)] += first[np.uint64(start + k)] * scale


@inline
def add_products(
    sums: Any, at: int, first: Any, start: int, second: Any, second_start: int, length: int
) -> None:
    """sums[at + k] += first[start + k] * second[second_start + k]"""
    k = 0
    while k + 4 <= length:
        product = load(first, start + k, 4) * load(second, second_start + k, 4)
        store(sums, at + k, load(sums, at + k, 4) + product)
        k += 4
    if length & 2:
        pair = load(first, start + k, 2) * load(second, second_start + k, 2)
        store(sums, at + k, load(sums, at + k, 2) + pair)
        k += 2
    if length & 1:
        sums[np.uint64(at + k)] += first[np.uint64(start + k)] * second[np.uint64(second_start + k)]


@inline
def dot(first: Any, start: int, second: Any, second_start: int, length: int) -> Any:
    """The sum of first[start + k] * second[second_start + k]."""
    k = 0
    sums = broadcast(0.0, 4)
    while k + 4 <= length:
        sums = sums + load(first, start + k, 4) * load(second, second_start + k, 4)
        k += 4
    result = total(sums)
    if length & 2:
        result += total(load(first, start + k, 2) * load(second, second_start + k, 2))
        k += 2
    if length & 1:
        result += first[np.uint64(start + k)] * second[np.uint64(second_start + k)]
    return result
