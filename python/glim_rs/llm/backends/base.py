"""What every back end takes, gives and raises."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

LABELS = ("no", "yes")
"""The answers, indexed by whether the row is accepted. Each is a single token."""
TOKENS_PER_MESSAGE = 5

Ending = Literal["complete", "cut off", "refused", "discarded"]
"""A discarded reply is one that the server itself did not finish, or found to be invalid."""

_THOUGHT_TAGS = "think|thinking|thought|reasoning"
_THOUGHT_START = re.compile(rf"\s*(<({_THOUGHT_TAGS})>|\[THINK\]|<\|channel\|?>)")
_THOUGHT_END = re.compile(
    rf"</({_THOUGHT_TAGS})>|\[/THINK\]|<channel\|>|<\|channel\|>final<\|message\|>"
)


class Message(NamedTuple):
    role: Literal["system", "user", "assistant"]
    text: str


@dataclass(frozen=True)
class Request:
    """A system message, pairs of example turns, and a question."""

    messages: tuple[Message, ...]
    shared: int
    """How many of the messages other requests start with too."""
    max_tokens: int
    schema: Mapping[str, Any] | None = None
    """Of the JSON that is wanted; without one, a label alone is wanted."""
    scored: bool = True
    """Whether the answer holds labels, whose log-probabilities are wanted."""
    attempt: int = 0

    @property
    def size(self) -> int:
        return sum(len(message.text.encode()) for message in self.messages)


class Usage(NamedTuple):
    """Tokens. `input` includes those read from and written to a prompt cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def plus(self, other: "Usage") -> "Usage":
        return Usage(*map(sum, zip(self, other, strict=True)))


class LabelOdds(NamedTuple):
    """The log-probabilities of both labels at the token that ends at `end` in the text."""

    end: int
    no: float
    yes: float


@dataclass(frozen=True)
class Reply:
    text: str
    usage: Usage
    ending: Ending = "complete"
    odds: tuple[LabelOdds, ...] = ()

    @property
    def answer_start(self) -> int:
        """Where the text goes on after any thoughts, whose opening tag may be in the prompt."""
        if ends := [found.end() for found in _THOUGHT_END.finditer(self.text)]:
            return ends[-1]
        return len(self.text) if _THOUGHT_START.match(self.text) else 0

    @property
    def is_empty(self) -> bool:
        """Whether it holds nothing but thoughts."""
        return not self.text[self.answer_start :].strip()


class TransientError(Exception):
    """A failure that may pass. `maybe_billed` if the server could have done the work."""

    def __init__(self, reason: str, wait: float | None = None, maybe_billed: bool = False) -> None:
        super().__init__(reason)
        self.wait, self.maybe_billed = wait, maybe_billed


class Backend(Protocol):
    identity: str
    """Everything beside the request that a reply depends on. It holds no key."""
    in_process: bool
    may_give_odds: bool
    may_truncate: bool
    """Whether the server might shorten a long prompt without saying so."""

    def prepare(self) -> None:
        """Raise now if no request could be sent."""

    def close(self) -> None: ...

    def send(self, request: Request) -> Reply:
        """One attempt. Raises `TransientError`, or `GlimError` if another would not help."""

    def count(self, messages: Iterable[Message]) -> int:
        """The input tokens, or an estimate of them, without sending anything."""


def estimate_tokens(messages: Iterable[Message]) -> int:
    """For a tokenizer that we lack: tables split into short runs of letters, digits and marks."""
    pieces = r"[A-Za-z]{1,8}|\d{1,3}| (?=\d)|[^\w\s]{1,2}|\n|\w"
    return sum(len(re.findall(pieces, m.text)) + TOKENS_PER_MESSAGE for m in messages)


def label_of(token: str) -> int | None:
    """The index of the label that a token spells, whatever its case and punctuation."""
    word = token.strip(" \n\t\"'*.,:`").lower()
    return LABELS.index(word) if word in LABELS else None


def label_odds(end: int, candidates: Iterable[tuple[str, float]]) -> LabelOdds | None:
    """From the likeliest tokens. A label that is not among them gets the last one's value."""
    known = {token: value for token, value in candidates if math.isfinite(value) and value > -9000}
    if len(known) < 2:
        return None
    totals = []
    for label in range(len(LABELS)):
        values = [v for token, v in known.items() if label_of(token) == label]
        top = max(values, default=min(known.values()))
        totals.append(top + math.log(sum(math.exp(v - top) for v in values) or 1))
    return None if totals[0] == totals[1] == min(known.values()) else LabelOdds(end, *totals)
