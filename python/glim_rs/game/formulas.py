"""A game's formulas and rules, as the core takes them for one table."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from glim_rs.checks import Key
from glim_rs.errors import GlimError
from glim_rs.game.expressions import TRUE_OR_FALSE, Expression, number
from glim_rs.game.rules import Game, in_order
from glim_rs.tables import Flags, Floats, Table, Vector
from glim_rs.tables.buffers import Schema
from glim_rs.tables.extended import ExtendedTable

Column = int | str
"""A position in the table, or the name of a derived column that the table lacks."""
Node = tuple[str, tuple[int, ...], float]
RELATIVE_ERROR = 1e-3
"""A stored value may be this far from its formula's, as its inputs may be rounded too."""

_NEGATED = {"<": "<=", "<=": "<", "==": "!=", "!=": "==", "and": "or", "or": "and"}
_KEEP_WHOLE = ("+", "-", "*", "min", "max", "abs", "and", "or")


class Formulas:
    """With each name resolved to a `Column`. `derived` has each column after its inputs."""

    def __init__(self, game: Game, table: Table) -> None:
        self._table, self._keys = table, dict[Column, Key]()
        for key in game.derived:
            column = str(key) if (at := table.find(key)) is None else at
            if self._keys.setdefault(column, key) != key:
                raise GlimError(f"The game derives column {key!r} twice, in two ways. Remove one.")
        self._texts, formulas = game.derived, game._formulas
        derived = {
            column: self._resolved(formulas[key], f"The formula of {key!r}")
            for column, key in self._keys.items()
        }
        self.rules = [
            self._resolved(rule, f"The rule {text!r}")
            for rule, text in zip(game._conditions, game.rules, strict=True)
        ]
        named = {self._name(column): column for column in derived}
        order = in_order(
            {n: {*map(self._name, derived[c].names(old=False))} for n, c in named.items()}
        )
        self.derived = {named[name]: derived[named[name]] for name in order}
        for formula in self.derived.values():
            for name in _old_names(formula):
                if isinstance(name, str):
                    raise GlimError(
                        f"A formula reads old({name}), but the table lacks that column."
                    )
        self.read: set[Column] = {c for e in (*derived.values(), *self.rules) for c in e.names()}

    @property
    def positions(self) -> list[int]:
        """Of the table's columns that they read or compute."""
        return sorted(at for at in {*self.read, *self.derived} if isinstance(at, int))

    def values(self, column: Column) -> Vector:
        """A derived column, by its formula."""
        schema = Schema(self.positions or [0])
        program = Program(self, {at: k for k, at in enumerate(schema.numeric)})
        last = program.node(self.derived[column], old=True)
        nodes = [*program.nodes, ("max", (last, last), 0.0)]
        return self._table.encode(schema).core.formula(nodes)

    def check(self) -> None:
        """Refuse a formula that the table's own column does not follow."""
        for at in (column for column in self.derived if isinstance(column, int)):
            computed, stored = self.values(at), self._table.numbers(at)
            rows = np.flatnonzero(~(np.abs(computed - stored) <= RELATIVE_ERROR * np.abs(computed)))
            rows = rows[~np.isnan(computed[rows])]
            if len(rows := rows[~_is_rounding(computed[rows], stored[rows])]):
                raise GlimError(self._disagreement(at, rows[0], computed[rows[0]]))

    def check_used(self) -> None:
        """Refuse a derived column that nothing has or reads, as its name is likely misspelled."""
        for column in self.derived.keys() - self.read:
            if isinstance(column, str):
                self._table.position(column, "The game's derived")

    def reads_old(self, column: str) -> bool:
        """Whether a column that the table lacks needs values from before the move."""
        needy = set[Column]()
        for own, formula in self.derived.items():
            if isinstance(own, str) and (_old_names(formula) or needy & {*formula.names()}):
                needy.add(own)
        return column in needy

    def is_whole(self, expression: Expression, is_whole: Callable[[Column], bool]) -> bool:
        """Whether it gives only whole numbers, if the columns for which `is_whole` holds do."""
        operation, parts, value = expression
        if operation in ("column", "old", "number"):
            return value.is_integer() if operation == "number" else is_whole(value)
        if operation in (*_KEEP_WHOLE, "if"):
            return all(self.is_whole(part, is_whole) for part in parts[operation == "if" :])
        return operation in ("round", "floor", *TRUE_OR_FALSE)

    def _name(self, column: Column) -> str:
        return column if isinstance(column, str) else str(self._table.keys[column])

    def _resolved(self, expression: Expression, what: str) -> Expression:
        operation, parts, name = expression
        if operation not in ("column", "old"):
            return expression._replace(parts=tuple(self._resolved(p, what) for p in parts))
        if name in self._keys:
            return expression
        return expression._replace(value=self._table.position(name, what))

    def _disagreement(self, at: int, row: int, computed: float) -> str:
        table, key = self._table, self._keys[at]
        inputs = (c for c in dict.fromkeys(self.derived[at].names()) if isinstance(c, int))
        cells = ", ".join(f"{table.keys[c]} = {table.numbers(c)[row]:.10g}" for c in inputs)
        return (
            f"The formula of {key!r} ({self._texts[key]}) disagrees with the table: for row {row} "
            f"(counting from 0), where {cells or 'it reads no column'}, it gives {computed:.6g}, "
            f"but the column holds {table.numbers(at)[row]:.10g}. Correct the formula. If it holds "
            "only roughly, add its change to the stored value, as in "
            '"old(ratio) + a / b - old(a) / old(b)".'
        )


class Program:
    """The core's nodes and conditions, each of which reads only earlier ones.

    Args:
        places: Each position's place among the core's numeric columns.
    """

    def __init__(self, formulas: Formulas, places: Mapping[int, int]) -> None:
        self._formulas, self._places = formulas, places
        self.nodes: dict[Node, int] = {}
        self.conditions: list[tuple[str, list[int]]] = []
        self.moved: dict[Column, int] = {}
        """The node of each column that can change."""
        self._lacking: dict[Column, int] = {}

    def add(self, operation: str, *parts: int, value: float = 0.0) -> int:
        return self.nodes.setdefault((operation, parts, float(value)), len(self.nodes))

    def derive(self, column: Column, formula: int) -> None:
        if isinstance(column, int):
            formula = self.add("derived", formula, value=self._places[column])
        self.moved[column] = formula

    def node(self, expression: Expression, old: bool = False) -> int:
        """With `old`, of its value before the move."""
        operation, parts, value = expression
        if operation == "number":
            return self.add("number", value=value)
        if operation in ("column", "old"):
            is_moved = operation == "column" and not old and value in self.moved
            return self.moved[value] if is_moved else self._given(value)
        nodes = [self.node(part, old) for part in parts]
        if operation in ("and", "or"):
            last = nodes.pop()
            for test in reversed(nodes):
                last = self.add("if", test, *((last, test) if operation == "and" else (test, last)))
            return last
        if operation in ("not", "!="):
            test = nodes[0] if operation == "not" else self.add("==", *nodes)
            return self.add("==", test, self.node(number(0)))
        return self.add(operation, *nodes)

    def condition(self, rule: Expression, holds: bool = True, is_test: bool = False) -> int:
        """That `rule` holds or, without `holds`, that it does not."""
        operation, parts, _ = rule
        if operation == "not":
            return self.condition(parts[0], not holds, is_test)
        if operation == "if" and not is_test:
            tests = [self.condition(parts[0], side, is_test=True) for side in (True, False)]
            ways = [[t, self.condition(p, holds)] for t, p in zip(tests, parts[1:], strict=True)]
            return self._condition("or", [self._condition("and", way) for way in ways])
        if operation not in _NEGATED:
            return self.condition(Expression("!=", (rule, number(0))), holds)
        relation = operation if holds else _NEGATED[operation]
        if relation in ("and", "or"):
            return self._condition(relation, [self.condition(p, holds, is_test) for p in parts])
        sides = [*map(self.node, parts)][:: 1 if holds else -1]
        if relation != "!=":
            return self._condition(relation, sides)
        return self._condition("or", [self._condition("<", sides[::way]) for way in (1, -1)])

    def _condition(self, relation: str, parts: list[int]) -> int:
        self.conditions.append((relation, parts))
        return len(self.conditions) - 1

    def _given(self, column: Column) -> int:
        if isinstance(column, int):
            return self.add("given", value=self._places[column])
        # In order, so that a long chain of formulas does not nest as deep.
        for own, formula in self._formulas.derived.items():
            if column in self._lacking:
                break
            if isinstance(own, str) and own not in self._lacking:
                self._lacking[own] = self.node(formula, old=True)
        return self._lacking[column]


def with_derived(table: Table, game: Game | None, keys: Iterable[Key]) -> Table:
    """With those of `keys` that it lacks, and that the game derives."""
    derived = {} if game is None else game.derived
    lacking = [key for key in keys if key in derived and table.find(key) is None]
    if game is None or not lacking:
        return table
    formulas = Formulas(game, table)
    for key in lacking:
        if formulas.reads_old(str(key)):
            raise GlimError(
                f"The table lacks the column {key!r}, and a model cannot compute it from a row, as "
                "its formula uses old(). Add the column to the table."
            )
    return ExtendedTable(table, {key: formulas.values(str(key)) for key in lacking})


def _old_names(expression: Expression) -> list[Column]:
    own = [expression.value] * (expression.operation == "old")
    return own + [name for part in expression.parts for name in _old_names(part)]


def _is_rounding(computed: Vector, stored: Floats) -> Flags:
    """Whether each is within one unit of the stored value's last decimal. A value that happens to
    end in zeros counts as having as many decimals as most."""
    decimals, stored = np.full(len(stored), 12), stored.astype(np.float64)
    for count in reversed(range(12)):
        decimals[np.abs(stored - stored.round(count)) <= 2e-7 * np.abs(stored)] = count
    decimals = np.maximum(decimals, int(np.median(decimals)) if len(stored) else 0)
    is_near: Flags = np.abs(computed - stored) < np.where(decimals, 1.01, 0.999) / 10.0**decimals
    return is_near
