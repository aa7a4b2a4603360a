"""A dry run: what would be sent, and what it would cost."""

from collections.abc import Sequence
from dataclasses import dataclass

from glim_rs.llm.backends.base import Message, Request, Usage
from glim_rs.llm.runner import Outcome, Runner
from glim_rs.llm.settings import LanguageModel


@dataclass(frozen=True)
class PlannedStage:
    """Output is the room allowed for the answers, without any reasoning or retries."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """With no discount from a prompt cache."""


@dataclass(frozen=True)
class Plan:
    model: str
    prompt: tuple[Message, ...]
    """The first one of the main stage."""
    stages: dict[str, PlannedStage]
    total: PlannedStage
    from_cache: int
    exact_tokens: bool


class DryRunner(Runner):
    """Reads the cache, and notes all else instead of sending it."""

    is_dry = True

    def __init__(self, model: LanguageModel) -> None:
        super().__init__(model)
        self.stopped = "dry run"
        self._usages: dict[str, dict[str, Usage]] = {}
        self._first: dict[str, Request] = {}

    def _fetch(self, pending: dict[str, Request], stage: str) -> dict[str, Outcome]:
        for key, request in pending.items():
            # The stored reply would serve a second stage that asks the same.
            if not any(key in usages for usages in self._usages.values()):
                room = 1 if request.schema is None else request.max_tokens - self.thinking_tokens
                usage = Usage(self.backend.count(request.messages), room)
                self._usages.setdefault(stage, {})[key] = usage
        return dict.fromkeys(pending, "dry run")

    def run(self, requests: Sequence[Request], stage: str) -> list[Outcome]:
        if requests:
            self._first.setdefault(stage, requests[0])
        return super().run(requests, stage)

    def plan(self, main_stage: str) -> Plan:
        stages = {name: [*usages.values()] for name, usages in self._usages.items()}
        return Plan(
            self.model.name,
            self._first[main_stage].messages,
            {name: self._summed(usages) for name, usages in stages.items()},
            self._summed([usage for usages in stages.values() for usage in usages]),
            self.spending.from_cache,
            self.backend.in_process,
        )

    def _summed(self, usages: list[Usage]) -> PlannedStage:
        return PlannedStage(
            len(usages),
            sum(usage.input for usage in usages),
            sum(usage.output for usage in usages),
            None if self.price is None else sum(map(self.price, usages)),
        )
