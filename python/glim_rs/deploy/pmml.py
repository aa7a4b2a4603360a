"""A line or a scorecard as a PMML 4.4 scorecard, with reason codes."""

import re
from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from glim_rs import _core
from glim_rs.checks import Key
from glim_rs.deploy.points import Bin, bins_of
from glim_rs.deploy.reasons import best_value
from glim_rs.errors import GlimError
from glim_rs.model import Model
from glim_rs.policies import LinearPolicy
from glim_rs.policies.steps import Steps

REASONS = 4


def pmml(model: Model, found: tuple[dict[Key, Steps], float] | None) -> str:
    """`found` are the steps of a policy that is no line."""
    policy, inputs = model.policy, model.policy._inputs
    steps, bias = found or ({}, 0.0)
    if isinstance(policy, LinearPolicy):
        bias = policy.bias
        for key, weight in policy.weights.items():
            if isinstance(weight, Mapping):
                steps[key] = Steps.of_levels(policy, key)
    root = Element("PMML", xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
    header = _add(root, "Header", description="A score of at least 0 accepts.")
    _add(header, "Application", name="glim-rs", version=_core.VERSION)
    fields = _add(root, "DataDictionary", numberOfFields=len(inputs))
    card = _add(root, "Scorecard", functionName="regression", initialScore=bias)
    card.attrib.update(useReasonCodes="true", reasonCodeAlgorithm="pointsBelow")
    schema, output, columns = (
        _add(card, tag) for tag in ("MiningSchema", "Output", "Characteristics")
    )
    prefix = "glim_" * any(re.fullmatch(r"score|reason_\d", str(key)) for key in inputs)
    number, text = ("double", "continuous"), ("string", "categorical")
    _field(output, "OutputField", f"{prefix}score", number, feature="predictedValue")
    for rank in range(1, min(REASONS, len(inputs)) + 1):
        _field(
            output, "OutputField", f"{prefix}reason_{rank}", text, feature="reasonCode", rank=rank
        )
    for key, levels in inputs.items():
        _field(fields, "DataField", key, number if levels is None else text)
        _add(schema, "MiningField", name=key, invalidValueTreatment="asIs")
        column = _add(columns, "Characteristic", name=key, reasonCode=key)
        if key in steps:
            column.set("baselineScore", repr(float(steps[key].values.max())))
            for own in bins_of(steps[key], levels):
                _attribute(column, key, own)
            continue
        assert isinstance(policy, LinearPolicy)
        weight = policy.weights[key]
        column.set("baselineScore", repr(weight * best_value(model, key, weight)))
        _attribute(column, key, Bin("missing", policy.missing.get(key, 0.0)))
        _add(attribute := _add(column, "Attribute"), "True")
        product = _add(_add(attribute, "ComplexPartialScore"), "Apply", function="*")
        _add(product, "Constant", dataType="double").text = repr(weight)
        _add(product, "FieldRef", field=key)
    ElementTree.indent(root)
    document = ElementTree.tostring(root, "unicode")
    if re.search("[\x00-\x08\x0b\x0c\x0e-\x1f]", document):
        raise GlimError("PMML cannot hold the control characters in a name or a level. Use .sql.")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'


def _attribute(column: Element, key: Key, own: Bin) -> None:
    """The first that fits a row counts."""
    attribute = _add(column, "Attribute", partialScore=own.score)
    if own.kind == "missing":
        _add(attribute, "SimplePredicate", field=key, operator="isMissing")
    elif own.value is not None:
        _add(attribute, "SimplePredicate", field=key, operator="equal", value=own.value)
    elif own.up_to is not None:
        _add(attribute, "SimplePredicate", field=key, operator="lessOrEqual", value=own.up_to)
    else:
        _add(attribute, "True")


def _field(parent: Element, tag: str, name: Key, kind: tuple[str, str], **more: Any) -> None:
    _add(parent, tag, name=name, dataType=kind[0], optype=kind[1], **more)


def _add(parent: Element, tag: str, **attributes: Any) -> Element:
    return ElementTree.SubElement(parent, tag, {name: str(v) for name, v in attributes.items()})
