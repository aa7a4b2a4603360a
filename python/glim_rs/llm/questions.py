"""Get an answer for every case, or the reason that there is none."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from glim_rs.errors import GlimError
from glim_rs.llm.backends.base import Reply
from glim_rs.llm.messages import remedy
from glim_rs.llm.parsing import Answer
from glim_rs.llm.prompts import Case, Prompt
from glim_rs.llm.runner import Runner


@dataclass(frozen=True)
class Answers:
    """`tokens` and `cost` are a case's mean, whether the replies were new or stored."""

    each: list[Answer | str]
    tokens: float
    cost: float | None


def ask(runner: Runner, prompt: Prompt, cases: Sequence[Case], stage: str) -> Answers:
    distinct = list({case.text: case for case in cases}.values())
    size = runner.model.batch if prompt.form.batched else 1
    groups = [distinct[at : at + size] for at in range(0, len(distinct), size)]
    found: dict[str, Answer | str] = {}
    replies: list[Reply] = []
    for attempt in range(runner.model.retries + 1):
        requests = [prompt.request(group, attempt) for group in groups]
        outcomes = runner.run(requests, stage + ", again" * bool(attempt))
        again = []
        for group, outcome in zip(groups, outcomes, strict=True):
            if isinstance(outcome, str):
                found |= {case.text: outcome for case in group}
                continue
            replies.append(outcome)
            answers = prompt.form.read(outcome, len(group))
            found |= {case.text: answer for case, answer in zip(group, answers, strict=True)}
            # Halves keep one refused case from sinking its batch. Batches never merge, so that a
            # resumed run asks the same questions.
            left = [case for case in group if isinstance(found[case.text], str)]
            again += [half for half in (left[::2], left[1::2]) if half]
        groups = again
    asked = sum(isinstance(answer, Answer) for answer in found.values()) or 1
    price = runner.price
    return Answers(
        [found[case.text] for case in cases],
        sum(reply.usage.input + reply.usage.output for reply in replies) / asked,
        None if price is None else sum(price(reply.usage) for reply in replies) / asked,
    )


def reasons_of(answers: Iterable[tuple[int, Answer | str]]) -> dict[int, str]:
    """For each unanswered row, why."""
    return {row: answer for row, answer in answers if isinstance(answer, str)}


def raise_if_all_cut_off(answers: Iterable[Answer | str]) -> None:
    """The output limit is then at fault, and results would say nothing about the model."""
    if {answer if isinstance(answer, str) else None for answer in answers} == {"cut off"}:
        raise GlimError(f"Every reply was cut off before its answer. {remedy(['cut off'])}")
