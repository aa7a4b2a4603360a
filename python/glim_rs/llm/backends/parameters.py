"""The parameters that a model may refuse. Nothing lists which takes which, so its errors tell."""

import threading
from collections.abc import Mapping
from typing import Any

from glim_rs.errors import warn
from glim_rs.llm.backends.base import Request
from glim_rs.llm.backends.failures import OUTPUT_LIMIT, StatusError

_SPELLINGS = {
    "prompt_cache": r"prompt.cach|cache.control",
    "logprobs": r"log.?prob",
    "temperature": r"temperature",
    "response_format": r"(response|output).(format|config)|schema|json.(object|mode)|structured",
    "reasoning_effort": r"reasoning|think",
}
"""How errors name each. Reasoning is last, as they often give it as the cause of the others."""
_UNKNOWN = r"unsupported|not supported|unknown|unrecognized|unexpected|not (permitted|allowed)"
_UNNAMED = rf"requested parameters|({_UNKNOWN}|invalid|extra) (request )?(param|argument|field)"
_FEWER_LOGPROBS = (10, 5, 3, 2, 0)
_LEAST_OUTPUT_LIMIT = 16
"""A smaller number in an error is not the model's limit."""


class Parameters:
    """The optional parameters to send, and the name and cap of the output limit.

    The value of "logprobs" is the number of alternatives for each token. `limit_names` are the
    names to try for the output limit. Threads share one object.
    """

    def __init__(self, model: str, optional: Mapping[str, Any], *limit_names: str) -> None:
        self._model, self._optional = model, dict(optional)
        self._limit_names, self._limit_cap = list(limit_names), 2**31
        self._accepted: set[str] = set()
        self._warnings: list[str] = []
        self._lock = threading.RLock()

    def of(self, request: Request) -> dict[str, Any]:
        needed = {"logprobs": request.scored, "response_format": request.schema is not None}
        with self._lock:
            chosen = {name: v for name, v in self._optional.items() if needed.get(name, True)}
            return chosen | {self._limit_names[0]: min(request.max_tokens, self._limit_cap)}

    def accept(self, sent: Mapping[str, Any]) -> None:
        """Only a reply shows that the changes were the cure, so the warnings wait for it."""
        with self._lock:
            self._accepted.update(sent)
            warnings, self._warnings = self._warnings, []
        for message in warnings:
            warn(message)

    def adapt(self, request: Request, sent: Mapping[str, Any], error: StatusError) -> bool:
        """Ask for less if `error` may call for it. Returns whether to send the request again."""
        if not error.may_concern_parameters:
            return False
        with self._lock:
            # Another thread may have adapted them already.
            if self.of(request) == sent:
                if name := self._named(sent, error):
                    self._reduce(name, error)
                elif error.says(OUTPUT_LIMIT):
                    self._adapt_limit(sent[self._limit_names[0]], error)
                elif name := self._guessed(sent, error):
                    self._drop(name)
            return self.of(request) != sent

    def _named(self, sent: Mapping[str, Any], error: StatusError) -> str | None:
        # A server error about a parameter that has worked is a passing one.
        names = sent.keys() - self._accepted if error.status >= 500 else sent.keys()
        return next(
            (n for n, words in _SPELLINGS.items() if n in names and error.says(words)), None
        )

    def _guessed(self, sent: Mapping[str, Any], error: StatusError) -> str | None:
        untried = [name for name in _SPELLINGS if name in sent and name not in self._accepted]
        # It is the one that the fewest servers know.
        if "reasoning_effort" in untried and error.status in (400, 422):
            return "reasoning_effort"
        return untried[0] if untried and error.status < 500 and error.says(_UNNAMED) else None

    def _reduce(self, name: str, error: StatusError) -> None:
        if name == "logprobs":
            count = self._optional[name]
            cap = error.limit_below(count)
            if cap is None and error.says(r"top.?log|too (many|large|high)|at most|exceed|than"):
                cap = next(fewer for fewer in _FEWER_LOGPROBS if fewer < count)
            if cap:
                self._optional[name] = cap
                return
        self._drop(name)

    def _drop(self, name: str) -> None:
        del self._optional[name]
        # The answers are as good without these two.
        if name not in ("prompt_cache", "reasoning_effort"):
            self._warnings.append(f"{self._model} refuses {name}, so it is asked without.")

    def _adapt_limit(self, limit: int, error: StatusError) -> None:
        if error.says(_UNKNOWN) and len(self._limit_names) > 1:
            del self._limit_names[0]
        elif (cap := error.limit_below(limit) or 0) >= _LEAST_OUTPUT_LIMIT and cap != error.status:
            self._limit_cap = cap
