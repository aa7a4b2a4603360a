"""The formats of an answer: how each is asked for, written in an example, and read back."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from glim_rs.llm.backends.base import LABELS, Reply, label_of
from glim_rs.llm.cases import quoted

MAX_ENUM = 200
_WORD_TOKENS = 8
_DECISION = re.compile(r'"decision"\s*:\s*"([^"]*)"')


@dataclass(frozen=True)
class Answer:
    accepted: bool | None = None
    changes: tuple[tuple[str, Any], ...] = ()
    """Each column's name and new value, unchecked."""
    score: float | None = None
    """The log-odds of yes."""


@dataclass(frozen=True)
class AnswerFormat:
    """A word for one decision; JSON for moves, and for a batch."""

    decides: bool
    movable: tuple[str, ...] | None = None
    """The names of the columns that may change, if moves are asked for."""
    batched: bool = False

    @property
    def is_word(self) -> bool:
        return self.movable is None and not self.batched

    def instruction(self) -> str:
        if self.is_word:
            return "Answer with one word: yes or no."
        fields = ['"id": NUMBER'] * self.batched
        fields += ['"changes": [{"column": NAME, "to": NEW_VALUE}]'] * (self.movable is not None)
        fields += ['"decision": "yes" or "no"'] * self.decides
        entry = "{" + ", ".join(fields) + "}"
        shape = f'{{"cases": [{entry}]}}, with an entry for every case' if self.batched else entry
        stay = "" if self.movable is None else " For a person who stays, changes is []."
        return f"Answer with JSON only: {shape}.{stay}"

    def schema(self) -> dict[str, Any] | None:
        """Within what every provider's strict mode takes."""
        if self.is_word:
            return None
        fields: dict[str, Any] = {"id": {"type": "integer"}} if self.batched else {}
        if self.movable is not None:
            names = {"enum": list(self.movable)} if 0 < len(self.movable) <= MAX_ENUM else {}
            value = {"anyOf": [{"type": "number"}, {"type": "string"}]}
            change = _object({"column": {"type": "string", **names}, "to": value})
            fields["changes"] = {"type": "array", "items": change}
        if self.decides:
            fields["decision"] = {"type": "string", "enum": list(LABELS)}
        entry = _object(fields)
        return _object({"cases": {"type": "array", "items": entry}}) if self.batched else entry

    def max_tokens(self, cases: int) -> int:
        if self.is_word:
            return _WORD_TOKENS
        return 16 + cases * (24 + sum(20 + len(name) // 2 for name in self.movable or ()))

    def written(self, answers: Sequence[Answer]) -> str:
        """As an example shows it; the values of its changes are JSON already."""
        if self.is_word:
            return LABELS[bool(answers[0].accepted)]
        entries = []
        for number, answer in enumerate(answers, 1):
            changes = (f'{{"column": {quoted(name)}, "to": {to}}}' for name, to in answer.changes)
            fields = [f'"id": {number}'] * self.batched
            fields += [f'"changes": [{", ".join(changes)}]'] * (self.movable is not None)
            fields += [f'"decision": "{LABELS[bool(answer.accepted)]}"'] * self.decides
            entries.append("{" + ", ".join(fields) + "}")
        return f'{{"cases": [{", ".join(entries)}]}}' if self.batched else entries[0]

    def read(self, reply: Reply, cases: int) -> list[Answer | str]:
        """For each case, its answer or why it has none."""
        if reply.ending != "complete":
            return [reply.ending] * cases
        if reply.is_empty:
            return ["empty"] * cases
        start = reply.answer_start
        if self.is_word:
            label = label_of(reply.text[start:].strip().splitlines()[0])
            score = _score(reply, start, len(reply.text))
            return ["malformed" if label is None else Answer(bool(label), score=score)]
        try:
            start = reply.text.index("{", start)
            document, end = json.JSONDecoder().raw_decode(reply.text, start)
            entries = document["cases"] if self.batched else [{**document, "id": 1}]
            entries = [entry for entry in entries if isinstance(entry, dict)]
        except (ValueError, KeyError, TypeError, RecursionError):
            return ["malformed"] * cases
        # The decisions lie in the text in the order of their entries, whatever the ids.
        spans = [found.span(1) for found in _DECISION.finditer(reply.text, start, end)]
        scores = [_score(reply, *span) for span in spans] if len(spans) == len(entries) else []
        by_id: dict[str, Answer | str] = {}
        for at, entry in enumerate(entries):
            key = str(entry.get("id"))
            answer = self._answer(entry, scores[at] if scores else None)
            by_id[key] = "answered twice" if key in by_id else answer
        return [by_id.get(str(number), "missing") for number in range(1, cases + 1)]

    def _answer(self, entry: Mapping[str, Any], score: float | None) -> Answer | str:
        label = label_of(str(entry.get("decision"))) if self.decides else None
        changes = entry.get("changes") if self.movable is not None else []
        well_formed = isinstance(changes, list) and all(
            isinstance(change, dict) and isinstance(change.get("column"), str) and "to" in change
            for change in changes
        )
        if not well_formed or (self.decides and label is None):
            return "malformed"
        pairs = tuple((change["column"], change["to"]) for change in changes or ())
        return Answer(None if label is None else bool(label), pairs, score)


def _object(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": dict(fields),
        "required": list(fields),
        "additionalProperties": False,
    }


def _score(reply: Reply, start: int, end: int) -> float | None:
    """From the first label's token that ends in the span, or just past it on a closing quote."""
    return next((odds.yes - odds.no for odds in reply.odds if start < odds.end <= end + 2), None)
