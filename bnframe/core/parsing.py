"""From the text of an equation to its tree, by precedence climbing. Nothing is evaluated."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from bnframe.core import expressions
from bnframe.core.errors import NetworkError, counted, suggestion
from bnframe.core.expressions import (
    BARE_NAME,
    COMPARISONS,
    SIGNATURES,
    STATE,
    VARIABLE,
    Term,
    located_error,
    number,
    shortened,
)
from bnframe.core.limits import MAX_EQUATION_DEPTH, MAX_EQUATION_LENGTH

# Within quotes, the quotation mark itself is doubled.
_QUOTED_NAME = r"`(?:[^`]|``)*+`"
_TOKEN = rf"""(?x)
    (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    | (?P<word>{BARE_NAME})
    | (?P<variable>{_QUOTED_NAME})
    | (?P<state>"(?:[^"]|"")*+"|'(?:[^']|'')*+')
    | (?P<mark>\*\*|[<>=!]=|<>|&&|\|\||\S)"""
_HEAD = rf"\s*(?:(?P<bare>{BARE_NAME})|(?P<quoted>{_QUOTED_NAME}))\s*=(?!=)"

_SYNONYMS = {"**": "^", "==": "=", "!=": "<>", "&&": "And", "and": "And", "||": "Or", "or": "Or"}
_BINDINGS = {
    "?": expressions.CONDITIONAL,
    "Or": expressions.OR,
    "And": expressions.AND,
    **dict.fromkeys(COMPARISONS, expressions.COMPARISON),
    **dict.fromkeys("+-", expressions.SUM),
    **dict.fromkeys("*/", expressions.PRODUCT),
    "^": expressions.POWER,
}
_FUNCTIONS = {name.lower(): name for name in SIGNATURES}
_ADVICE_ON_MARKS = {"&": "write 'and'", "|": "write 'or'", "%": "write Mod(x, divisor)"}


class Head(NamedTuple):
    """The `Name =` with which a text starts: the name, and where the rest of the text starts."""

    name: str
    end: int


def head_of(text: str) -> Head | None:
    """The start of a text, if it is a name and an equals sign. It may yet be a comparison."""
    match = re.match(_HEAD, text)
    if match is None:
        return None
    return Head(match["bare"] or _unquoted(match["quoted"]), match.end())


def parse(
    text: str, start: int = 0, variable: str | None = None, left_to_right: bool = False
) -> Term:
    """The tree of a text from `start` on. `variable` is whose equation it is, for messages.

    With `left_to_right`, `-x^2` is `(-x)^2`, `a^b^c` is `(a^b)^c` and `a<b<c` is `(a<b)<c`.
    """
    if len(text) > MAX_EQUATION_LENGTH:
        problem = f"it is longer than the limit of {MAX_EQUATION_LENGTH:,} characters"
        advice = "split it among several variables"
        raise located_error(f"{problem}; {advice}", MAX_EQUATION_LENGTH, variable)
    return _Parser(text, start, variable, left_to_right).whole()


class _Token(NamedTuple):
    kind: str  # the name of a group of _TOKEN, or "end"
    text: str
    start: int


class _Parser:
    def __init__(self, text: str, start: int, variable: str | None, left_to_right: bool) -> None:
        self._matches = re.compile(_TOKEN).finditer(text, start)
        self._end = _Token("end", "", len(text))
        self._variable = variable
        self._left_to_right = left_to_right
        self._nesting = 0
        self._next = self._end
        self._advance()

    def whole(self) -> Term:
        tree = self._expression(expressions.CONDITIONAL)
        if self._next.kind != "end":
            raise self._unexpected("an operator, such as * or +, or the end")
        # All that walks a tree may recurse, since no tree is deeper than this.
        level = [tree]
        for _ in range(MAX_EQUATION_DEPTH + 1):
            level = [operand for term in level for operand in term.operands]
        if level:
            raise self._too_deep(level[0].start)
        return tree

    def _expression(self, least_binding: int) -> Term:
        """Read operands, for as long as the operators between them bind at least so tightly."""
        # A level of the tree takes two calls if it is an operand in brackets.
        if self._nesting > 2 * MAX_EQUATION_DEPTH:
            raise self._too_deep(self._next.start)
        self._nesting += 1
        left = self._operand()
        while (binding := _BINDINGS.get(self._operator(), -1)) >= least_binding:
            if binding == expressions.CONDITIONAL:
                left = self._conditional(left)
            elif binding == expressions.COMPARISON:
                left = self._comparison(left)
            elif binding == expressions.POWER:
                start = self._advance().start
                exponent = self._expression(binding + 1 if self._left_to_right else binding)
                left = Term("^", (left, exponent), start=start)
            else:
                left = self._chain(left, binding)
        self._nesting -= 1
        return left

    def _conditional(self, condition: Term) -> Term:
        start = self._advance().start
        then = self._expression(expressions.CONDITIONAL)
        self._expect(":", "':' and the value for a false condition")
        otherwise = self._expression(expressions.CONDITIONAL)
        return Term("If", (condition, then, otherwise), start=start)

    def _comparison(self, left: Term) -> Term:
        symbol, start = self._operator(), self._advance().start
        right = self._expression(expressions.COMPARISON + 1)
        if self._operator() in COMPARISONS and not self._left_to_right:
            problem = "comparisons cannot be chained; join them, as in a < b and b < c"
            raise self._error(problem, self._next.start)
        return Term(symbol, (left, right), start=start)

    def _chain(self, first: Term, binding: int) -> Term:
        """Read a whole sum, product, conjunction or disjunction as one term."""
        symbol = {"-": "+", "/": "*"}.get(self._operator(), self._operator())
        operands, start = [first], self._next.start
        while _BINDINGS.get(operator := self._operator()) == binding:
            operator_start = self._advance().start
            operand = self._expression(binding + 1)
            if operator != symbol:
                operand = Term(operator, (operand,), start=operator_start)
            operands.append(operand)
        return Term(symbol, tuple(operands), start=start)

    def _operand(self) -> Term:
        if self._next.kind in ("mark", "end") and self._next.text not in ("(", "+", "-", "!"):
            raise self._unexpected("a number, a name or '('")
        kind, text, start = token = self._advance()
        if kind == "number":
            if math.isinf(float(text)):
                raise self._error(f"{shortened(text)} is too large a number", start)
            return number(float(text), start)
        if kind in (VARIABLE, STATE):
            return Term(kind, value=_unquoted(text), start=start)
        if text == "(":
            inner = self._expression(expressions.CONDITIONAL)
            self._expect(")", f"')' to close the '(' at character {start + 1:,}")
            return inner
        if kind == "mark":
            operand = self._expression(
                expressions.ATOM if self._left_to_right else expressions.SIGN
            )
            if text == "+":
                return operand
            return Term("-" if text == "-" else "Not", (operand,), start=start)
        if self._is_negation(token):
            return Term("Not", (self._expression(expressions.NOT),), start=start)
        if self._next.text == "(":
            return self._call(token)
        return Term(VARIABLE, value=text, start=start)

    def _is_negation(self, word: _Token) -> bool:
        """Whether a word is the operator `not`, rather than the function or a variable."""
        if word.text.lower() != "not":
            return False
        if self._next.text == "(":
            return self._next.start > word.start + len(word.text)
        return self._next.kind not in ("mark", "end")

    def _call(self, name: _Token) -> Term:
        function = _FUNCTIONS.get(name.text.lower())
        if function is None:
            typed = shortened(name.text)
            problem = f"unknown function {typed!r}; {suggestion(typed, SIGNATURES)}"
            raise self._error(problem, name.start)
        self._advance()
        arguments = []
        if self._next.text != ")":
            arguments.append(self._expression(expressions.CONDITIONAL))
            while self._next.text == ",":
                self._advance()
                arguments.append(self._expression(expressions.CONDITIONAL))
        self._expect(")", f"',' or the ')' that closes {function} at character {name.start + 1:,}")
        if not _takes(function, len(arguments)):
            given = counted(len(arguments), "argument")
            problem = f"{function} cannot take {given}; write {function}({SIGNATURES[function]})"
            raise self._error(problem, name.start)
        return Term(function, tuple(arguments), start=name.start)

    def _operator(self) -> str:
        """The next token in the standard spelling of operators."""
        text = self._next.text.lower()
        return _SYNONYMS.get(text, text)

    def _advance(self) -> _Token:
        """Move on by a token, and return the one that was next."""
        passed, match = self._next, next(self._matches, None)
        self._next = _Token(str(match.lastgroup), match[0], match.start()) if match else self._end
        return passed

    def _expect(self, mark: str, wanted: str) -> None:
        if self._next.text != mark:
            raise self._unexpected(wanted)
        self._advance()

    def _unexpected(self, wanted: str) -> NetworkError:
        kind, text, start = self._next
        if text in ('"', "'", "`"):
            return self._error("this quotation is never closed", start)
        found = "the end" if kind == "end" else repr(shortened(text))
        advice = f"; {_ADVICE_ON_MARKS[text]}" if text in _ADVICE_ON_MARKS else ""
        return self._error(f"expected {wanted}, but found {found}{advice}", start)

    def _too_deep(self, start: int) -> NetworkError:
        problem = f"terms are nested deeper than the limit of {MAX_EQUATION_DEPTH}"
        return self._error(f"{problem}; use Choose or Switch, or several variables", start)

    def _error(self, problem: str, start: int) -> NetworkError:
        return located_error(problem, start, self._variable)


def _takes(function: str, count: int) -> bool:
    """Whether a function can have so many arguments."""
    parameters = SIGNATURES[function].replace(",", " ").split()
    required = sum(parameter.isidentifier() for parameter in parameters)
    if function in ("CustomPDF", "Steps"):  # each has two lists, whose lengths are tied
        return count >= required and count % 2 == required % 2
    return count >= required and ("..." in parameters or count <= len(parameters))


def _unquoted(text: str) -> str:
    mark = text[0]
    return text[1:-1].replace(2 * mark, mark)
