"""The formulas and rules of a game: parsed into a tree, and never executed."""

import ast
import keyword
import re
from collections.abc import Iterator
from functools import lru_cache, reduce
from typing import Any, NamedTuple

from glim_rs import checks
from glim_rs.errors import GlimError

MAX_LENGTH, MAX_DEPTH = 4000, 100
TRUE_OR_FALSE = ("<", "<=", "==", "!=", "not")
"""The operations that give 1 or 0."""

_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_COMPARISONS: dict[type, str] = {ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!="}
_MIRRORED: dict[type, str] = {ast.Gt: "<", ast.GtE: "<="}
_SIGNS = {*_COMPARISONS, *_MIRRORED}
_OF_ONE = ("abs", "log", "log1p", "exp", "sqrt", "round", "floor")
_FUNCTIONS = (*_OF_ONE, "min", "max", "old")
# Python would change the spelling of some names that are not ASCII.
_ODD_NAME = re.compile(r"`((?:[^`]|``)+)`|(\b\w*[^\W\x00-\x7f]\w*)")


class Expression(NamedTuple):
    """An operation on `parts`; or a "number", "column" or "old", which has a `value`."""

    operation: str
    parts: tuple["Expression", ...] = ()
    value: Any = None

    def names(self, old: bool = True) -> Iterator[Any]:
        """The columns that it reads; without `old`, only those that it reads after the move."""
        if self.operation == "column" or (old and self.operation == "old"):
            yield self.value
        for part in self.parts:
            yield from part.names(old)


def number(value: float) -> Expression:
    return Expression("number", value=float(value))


def quoted(name: Any) -> str:
    """A column's name as an expression spells it."""
    text = str(name)
    is_plain = text.isidentifier() and not keyword.iskeyword(text)
    return text if is_plain else "`" + text.replace("`", "``") + "`"


def parsed(text: Any, what: str) -> Expression:
    """`what` names the expression in an error."""
    if not isinstance(text, str):
        raise GlimError(f'{what} must be text, such as "debt / income" or "debt <= limit".')
    if len(text) > MAX_LENGTH:
        raise GlimError(f"{what} is over {MAX_LENGTH:,} characters long. Split it.")
    try:
        return _parsed(text)
    except GlimError as error:
        raise GlimError(f"{what} ({checks.listing([text])}) {error}") from None


@lru_cache(maxsize=4096)
def _parsed(text: str) -> Expression:
    prefix = "_" * (max(map(len, re.findall("_+", text)), default=0) + 1)
    names: dict[str, str] = {}

    def plain(match: re.Match[str]) -> str:
        names[name := f"{prefix}{len(names)}"] = match[2] or match[1].replace("``", "`")
        return f" {name} "

    source = " ".join(_ODD_NAME.sub(plain, text).split())
    if re.search("[#'\"\\\\]", source):
        raise GlimError("may hold only numbers and columns. Put an odd name in backticks.")
    try:
        return _Reader(names).read(ast.parse(source, mode="eval").body, 0)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        if isinstance(error, GlimError):
            raise
        raise GlimError(
            "is not a valid expression. Put a name with spaces or signs in backticks, and write "
            "== to compare."
        ) from None


class _Reader(NamedTuple):
    names: dict[str, str]

    def read(self, node: ast.expr, depth: int) -> Expression:
        if depth + len(getattr(node, "args", ())) > MAX_DEPTH:
            raise GlimError(f"is nested more than {MAX_DEPTH} deep. Split it.")

        def of(operation: str, *parts: ast.expr) -> Expression:
            return Expression(operation, tuple(self.read(part, depth + 1) for part in parts))

        match node:
            case ast.Constant(value=int() | float() as value) if abs(value) < 1e300:
                return number(value)
            case ast.Name(id=name):
                return Expression("column", value=self.names.get(name, name))
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return of(_ARITHMETIC[type(sign)], left, right)
            case ast.UnaryOp(ast.Not(), operand):
                return of("not", operand)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return of("-" if isinstance(sign, ast.USub) else "+", ast.Constant(0), operand)
            case ast.BoolOp(sign, values):
                return of("and" if isinstance(sign, ast.And) else "or", *values)
            case ast.IfExp(test, body, otherwise):
                return of("if", test, body, otherwise)
            case ast.Compare(first, signs, rest) if {*map(type, signs)} <= _SIGNS:
                pairs = tuple(
                    of(_MIRRORED[sign], b, a) if sign in _MIRRORED else of(_COMPARISONS[sign], a, b)
                    for a, sign, b in zip([first, *rest], map(type, signs), rest, strict=False)
                )
                return pairs[0] if len(pairs) == 1 else Expression("and", pairs)
            case ast.Call(ast.Name(id=name), arguments, []):
                return _call(self.names.get(name, name), of(name, *arguments).parts)
        raise GlimError(
            "may use only numbers, columns, + - * / **, comparisons, and, or, not, if-else and "
            f"the functions {', '.join(_FUNCTIONS)}. Put an odd name in backticks."
        )


def _call(name: str, parts: tuple[Expression, ...]) -> Expression:
    match name, parts:
        case "old", [Expression("column", _, column)]:
            return Expression("old", value=column)
        case "round", [value, Expression("number", _, digits)] if digits in range(16):
            scale = number(10**digits)
            return Expression("/", (_call(name, (Expression("*", (value, scale)),)), scale))
        case "min" | "max", [_, _, *_]:
            return reduce(lambda one, other: Expression(name, (one, other)), parts)
        case _, [_] if name in _OF_ONE:
            return Expression(name, parts)
    if name not in _FUNCTIONS:
        raise GlimError(f"calls {name!r}. {checks.suggestion(name, _FUNCTIONS, 'functions')}")
    takes = {"old": "one column's name", "round": "a value and perhaps 0 to 15 decimals"}
    usual = "one value" if name in _OF_ONE else "two values or more"
    raise GlimError(f"must give {name} {takes.get(name, usual)}.")
