"""Send requests: from the cache if possible, within the budget, and patiently."""

import dataclasses
import random
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Self

from glim_rs.errors import GlimError, warn
from glim_rs.llm import truncation
from glim_rs.llm.backends import connect
from glim_rs.llm.backends.address import PROVIDERS, address_of
from glim_rs.llm.backends.base import Reply, Request, TransientError, Usage
from glim_rs.llm.budget import Budget, price_of
from glim_rs.llm.cache import Cache, key_of
from glim_rs.llm.messages import OVER_BUDGET, RESUME, setting
from glim_rs.llm.settings import LanguageModel

Progress = Callable[[str], None]
Outcome = Reply | str
"""A reply, or why there is none."""

THINKING_TOKENS = 2048
RESENDS_A_RETRY = 2
"""A busy server deserves more patience than a bad answer, which is paid for each time."""
FIRST_WAIT_SECONDS = 1.0
LONGEST_BACKOFF_SECONDS = 60.0
LONGEST_WAIT_SECONDS = 900.0
"""A server that asks for more patience than this ends the run, which can be resumed."""
FAILURES_IN_A_ROW = 8
_BAR_WIDTH = 20


@dataclass(frozen=True)
class Spending:
    """Tokens and dollars are those of this run: replies from the disk cost nothing."""

    requests: int
    from_cache: int
    input_tokens: int
    cached_input_tokens: int
    output_tokens: int
    cost: float | None
    unconfirmed_cost: float


class Runner:
    """Use it in a `with` block. Once `stopped` has a reason, only the cache answers."""

    is_dry = False

    def __init__(self, model: LanguageModel, progress: Progress = lambda _: None) -> None:
        self.model, self._progress = model, progress
        self.address = address_of(model.name, model.base_url)
        usual = THINKING_TOKENS if self.address.provider in PROVIDERS else 0
        self.thinking_tokens = usual if model.thinking_tokens is None else model.thinking_tokens
        self.price = price_of(self.address, model.price)
        self._budget = Budget(model.max_cost, self.price, model.name)
        self.backend = connect(self.address, model.timeout, self.thinking_tokens > 0)
        self._cache = Cache(model.cache)
        self.stopped: str | None = None
        self._halt, self._lock = threading.Event(), threading.Lock()
        self._usage, self._sent, self._from_cache, self._failures = Usage(), 0, 0, 0
        self._resume_at, self._announced = 0.0, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.backend.close()
        self._cache.close()

    @property
    def spending(self) -> Spending:
        usage, budget = self._usage, self._budget
        cost = None if self.price is None else budget.spent
        tokens = (usage.input, usage.cache_read, usage.output)
        return Spending(self._sent, self._from_cache, *tokens, cost, budget.unconfirmed)

    def raise_if_stopped(self, task: str) -> None:
        if self.stopped:
            raise GlimError(f"{task} stopped early: {self.stopped}. {RESUME}")

    def run(self, requests: Sequence[Request], stage: str) -> list[Outcome]:
        whole = [self._with_room(request) for request in requests]
        keys = [key_of(self.backend.identity, request) for request in whole]
        stored = {key: self._cache.get(key) for key in set(keys)}
        found: dict[str, Outcome] = {k: r for k, r in stored.items() if r and self._reusable(r)}
        self._from_cache += len(found)
        pending = {k: request for k, request in zip(keys, whole, strict=True) if k not in found}
        if pending:
            # Neighbors in this order share the longest prefixes.
            ordered = dict(sorted(pending.items(), key=lambda entry: entry[1].messages))
            found |= self._fetch(ordered, stage)
        return [found[key] for key in keys]

    def _reusable(self, reply: Reply) -> bool:
        """Whether sending the same request again would only pay for the same reply."""
        # Whether a model thinks is up to its server, and may have changed since.
        only_thought = reply.ending == "cut off" and reply.is_empty and not self.thinking_tokens
        return reply.ending != "discarded" and not only_thought

    def _with_room(self, request: Request) -> Request:
        allowed = (request.max_tokens + self.thinking_tokens) * 2 ** min(request.attempt, 3)
        return dataclasses.replace(request, max_tokens=allowed)

    def _fetch(self, pending: dict[str, Request], stage: str) -> dict[str, Outcome]:
        found: dict[str, Outcome] = {}

        def fetch(key: str) -> None:
            try:
                outcome = self._send(pending[key])
                if isinstance(outcome, Reply):
                    if self.backend.may_truncate:
                        truncation.check_reply(pending[key], outcome)
                    if self._reusable(outcome):
                        self._cache.put(key, outcome)
            except BaseException:
                self._stop("failed")
                raise
            found[key] = outcome

        self._report(stage, 0, len(pending))
        self._open(pending)
        keys = list(pending)
        if self.backend.in_process:
            for key in keys:
                fetch(key)
                self._report(stage, len(found), len(keys))
            return found
        with ThreadPoolExecutor(self.model.concurrency) as pool:
            try:
                # The first goes alone: it fills the prompt cache, and finds a bad key at once.
                for wave in (keys[:1], keys[1:]):
                    for done in as_completed([pool.submit(fetch, key) for key in wave]):
                        done.result()
                        self._report(stage, len(found), len(keys))
            except BaseException:
                # Leaving the pool waits for the requests under way, which are paid for.
                self._stop("interrupted")
                raise
        return found

    def _open(self, pending: dict[str, Request]) -> None:
        """What must be settled before rows are sent."""
        if self.stopped:
            return
        self.backend.prepare()
        address = self.address
        if not self._announced and (address.is_remote or address.provider in PROVIDERS):
            self._announced = True
            warn(f"Rows of your table are about to be sent to {address.host} ({self.model.name}).")
        if self.backend.may_truncate:
            longest = max(pending.values(), key=lambda request: request.size)
            if failure := truncation.check_fits(longest, self._send):
                self._stop(failure)

    def _send(self, request: Request) -> Outcome:
        reason, retries = "", RESENDS_A_RETRY * self.model.retries
        for attempt in range(retries + 1):
            while (delay := self._resume_at - time.monotonic()) > 0 and not self._halt.wait(delay):
                pass
            try:
                return self._attempt(request)
            except TransientError as error:
                reason = str(error)
                self._back_off(error, attempt, attempt == retries)
        with self._lock:
            self._failures += 1
        if not self._sent:
            raise GlimError(
                f"No reply from {self.address.url} ({reason}). Check the address and that the "
                f"server is up, or raise {setting('timeout')} or {setting('retries')}."
            )
        if self._failures >= FAILURES_IN_A_ROW:
            self._stop(f"the server keeps failing ({reason})")
        return reason

    def _attempt(self, request: Request) -> Outcome:
        amount = None if self.stopped else self._budget.reserve(request)
        if amount is None:
            return self._stop(OVER_BUDGET)
        usage: Usage | None = Usage()
        try:
            if self.stopped:
                return self.stopped
            reply = self.backend.send(request)
            usage = reply.usage if reply.usage.input else None
        except TransientError as error:
            usage = None if error.maybe_billed else usage
            raise
        finally:
            self._budget.settle(amount, usage)
        with self._lock:
            self._usage, self._failures = self._usage.plus(reply.usage), 0
            self._sent += 1
        return reply

    def _back_off(self, error: TransientError, attempt: int, is_last: bool) -> None:
        if error.wait is None:
            if not is_last:
                longest = min(FIRST_WAIT_SECONDS * 2**attempt, LONGEST_BACKOFF_SECONDS)
                self._halt.wait(longest * random.uniform(0.5, 1))
        elif error.wait > LONGEST_WAIT_SECONDS:
            self._stop(f"the server asks to wait {error.wait / 60:,.0f} minutes")
        else:
            # A rate limit is the account's, so every worker waits.
            with self._lock:
                self._resume_at = max(self._resume_at, time.monotonic() + error.wait)

    def _stop(self, reason: str) -> str:
        """The first reason stands."""
        with self._lock:
            self.stopped = self.stopped or reason
            self._halt.set()
            return self.stopped

    def _report(self, stage: str, done: int, total: int) -> None:
        filled = _BAR_WIDTH * done // total
        money = "" if self.price is None else f", ${self._budget.spent:.4f}"
        self._progress(
            f"{stage} [{'#' * filled:-<{_BAR_WIDTH}}] {done:,}/{total:,}; "
            f"{self._usage.input + self._usage.output:,} tokens{money}"
        )
