"""A policy's score as one SQL expression."""

import math
from collections.abc import Mapping, Sequence

from glim_rs.checks import Key
from glim_rs.deploy.points import bins_of
from glim_rs.game.expressions import Expression
from glim_rs.policies import LinearPolicy, Tree, TreePolicy
from glim_rs.policies.steps import Steps
from glim_rs.policies.trees import ZERO

TERMS_A_GROUP = 50
"""Databases limit how deep an expression may be, and a plain sum is as deep as it is long."""


def sql(
    policy: LinearPolicy | TreePolicy,
    steps: tuple[dict[Key, Steps], float] | None,
    formulas: Mapping[Key, Expression],
    ranges: Mapping[Key, Sequence[float]],
) -> tuple[str, list[Key]]:
    """The expression, and those of the computed columns that it expects in the table."""
    computed = {key: _formula(own, formulas) for key, own in formulas.items()}
    names = {key: computed.get(key) or _quoted(str(key), '"') for key in policy._inputs}
    for key, levels in policy._inputs.items():
        if levels is None and {*ranges.get(key, ())} <= {0, 1}:
            # It may be of the type BOOLEAN, which is no number.
            names[key] = f"CAST({names[key]} AS DOUBLE PRECISION)"
    if isinstance(policy, LinearPolicy):
        terms = [_number(policy.bias)]
        for key, weight in policy.weights.items():
            missing = policy.missing.get(key, 0.0)
            if isinstance(weight, Mapping):
                terms.append(_steps(names[key], Steps.of_levels(policy, key), [*weight]))
            else:
                terms.append(f"COALESCE({names[key]} * {_number(weight)}, {_number(missing)})")
    elif steps is not None:
        terms = [_steps(names[key], own, policy.inputs[key]) for key, own in steps[0].items()]
        terms.insert(0, _number(steps[1]))
    else:
        inputs = [(names[key], levels) for key, levels in policy.inputs.items()]
        terms = [_number(policy.bias), *(_node(tree, 0, inputs) for tree in policy.trees)]
    groups = range(0, len(terms), TERMS_A_GROUP)
    text = "\n+ ".join("(" + "\n+ ".join(terms[at : at + TERMS_A_GROUP]) + ")" for at in groups)
    return f"({text})\n", [key for key, own in computed.items() if own is None]


def _steps(name: str, steps: Steps, levels: Sequence[str] | None) -> str:
    *bins, last = bins_of(steps, levels)
    lines = []
    for kind, score, _, high, value in bins:
        if kind == "missing":
            test = f"{name} IS NULL"
        elif kind == "level":
            test = _among(name, [value])
        else:
            test = f"{name} = {_number(value)}" if high is None else _at_most(name, high)
        lines.append(f"\n    WHEN {test} THEN {_number(score)}")
    return f"CASE{''.join(lines)}\n    ELSE {_number(last.score)} END"


def _node(tree: Tree, node: int, inputs: Sequence[tuple[str, Sequence[str] | None]]) -> str:
    """Databases also limit nesting, so a CASE goes on along the side that is no leaf."""
    cases = []
    while tree.column[node] >= 0:
        name, levels = inputs[tree.column[node]]
        gap_left = bool(tree.missing_left[node])
        if levels is None:
            test = _at_most(name, float(tree.threshold[node]))
            if tree.zero_is_missing[node]:
                zero = f"ABS({name}) <= {_number(ZERO)}"
                test = f"{test} OR {zero}" if gap_left else f"{test} AND NOT {zero}"
        else:
            codes = {*tree.left_codes[node]}
            is_other = len(levels) in codes
            listed = [level for at, level in enumerate(levels) if (at in codes) != is_other]
            test = f"{'NOT ' * is_other}{_among(name, listed)}"
        near, far = tree.left[node], tree.right[node]
        if tree.column[far] < 0 <= tree.column[near]:
            near, far, test, gap_left = far, near, f"NOT ({test})", not gap_left
        test = f"{name} IS NULL OR ({test})" if gap_left else test
        cases.append(f"WHEN {test} THEN {_node(tree, near, inputs)}")
        node = far
    leaf = _number(tree.value[node])
    return f"CASE {' '.join(cases)} ELSE {leaf} END" if cases else leaf


def _at_most(name: str, limit: float) -> str:
    """NULL if the value is."""
    if abs(limit) >= 1e300:
        return f"{name} {'=' if limit > 0 else '<>'} {name}"
    above = math.nextafter(limit, math.inf)
    is_shorter = len(repr(above)) + 3 < len(repr(limit)) or above == 0
    return f"{name} < {_number(above)}" if is_shorter else f"{name} <= {_number(limit)}"


def _among(name: str, levels: Sequence[str]) -> str:
    if not levels:
        return f"{name} <> {name}"
    # Some databases hold true and false as 1 and 0.
    flags = [{"true": "1", "false": "0"}[own] for own in levels if own in ("true", "false")]
    return f"{name} IN ({', '.join(_quoted(own, chr(39)) for own in [*levels, *flags])})"


def _formula(formula: Expression, formulas: Mapping[Key, Expression]) -> str | None:
    """None if it is more than plain arithmetic."""
    operation, value = formula.operation, formula.value
    if operation == "number":
        return _number(value)
    if operation in ("column", "old"):
        own = formulas.get(value)
        return _formula(own, formulas) if own else f"({_quoted(str(value), chr(34))} * 1E0)"
    parts = [_formula(part, formulas) for part in formula.parts]
    if operation not in ("+", "-", "*", "/") or None in parts:
        return None
    return f"({parts[0]} {operation} {f'NULLIF({parts[1]}, 0)' if operation == '/' else parts[1]})"


def _number(value: float) -> str:
    """With an exponent, which makes it a float and not a decimal."""
    text = repr(float(value)).upper()
    return text if "E" in text else f"{text.removesuffix('.0')}E0"


def _quoted(text: str, mark: str) -> str:
    return mark + text.replace(mark, 2 * mark) + mark
