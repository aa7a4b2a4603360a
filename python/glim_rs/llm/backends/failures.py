"""What a server's error means. No two servers use the same status or words for the same fault."""

import email.utils
import json
import math
import re
import time
from collections.abc import Mapping
from typing import Any

from glim_rs.errors import GlimError
from glim_rs.llm.backends.address import Address
from glim_rs.llm.backends.base import Ending, TransientError
from glim_rs.llm.messages import TOO_LONG

OUTPUT_LIMIT = r"max\w*[ _](\w+ )?tokens|(output|completion)[ _](token|limit|length)|length limit"

_USED_UP = r"reached|exceeded|exhausted|used up|ran out|\bhit\b|truncated|cut off"
_TOO_LOW = r"higher|increas|too (low|small)|below min"
_TOO_HIGH = r"too (large|high)|at most|less than|allowed|maximum value|(not|no) (be )?higher"
_FILTERED = r"content.(filter|management|policy)|invalid_prompt|input was flagged"
_OVERFLOW = r"context.(length|size|window)|too long|too many tokens|maximum context"
_NO_CREDIT = r"insufficient.(quota|balance|credits)|credit balance"
_BUSY = (408, 409, 429)


class StatusError(Exception):
    """An HTTP error, or one in the body of a reply."""

    def __init__(
        self, address: Address, status: int, body: Any, headers: Mapping[str, str]
    ) -> None:
        self.status, self._address, self._headers = status, address, headers
        # Some servers quote the key that they refuse.
        key = json.dumps(address.key())[1:-1]
        self._detail = json.dumps(body, ensure_ascii=False).replace(key, "***")
        # A name such as "phi4-reasoning:14b" must not pass for a parameter or a limit.
        self._words = re.sub(rf"(?<!\w){re.escape(address.model)}(?!\w)", "", self._detail)

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self._words, re.IGNORECASE) is not None

    def limit_below(self, value: int) -> int | None:
        """The largest integer in the message that is below `value`, leaving out versions."""
        numbers = re.findall(r"(?<![A-Za-z]-)(?<!\d\.)\b\d{1,9}\b(?!\.\d)", self._words)
        return max((n for n in map(int, numbers) if n < value), default=None)

    @property
    def may_concern_parameters(self) -> bool:
        other = self.status in (*_BUSY, 402, 413) or self.status > 502
        return not (other or self.says(_OVERFLOW) or self.says(_NO_CREDIT))

    @property
    def ending(self) -> Ending | None:
        """How the reply ended, if the error is about this one answer and not about the run."""
        if not self.may_concern_parameters or self.status == 401:
            return None
        needs_room = self.says(f"{_USED_UP}|{_TOO_LOW}") and not self.says(_TOO_HIGH)
        if self.says(OUTPUT_LIMIT) and needs_room and self.status != 403:
            return "cut off"
        if self.says(_FILTERED):
            return "refused"
        return "discarded" if self.says("(json_validate|schema_enforcement)_failed") else None

    def explained(self) -> GlimError | TransientError:
        address, status = self._address, self.status
        said = f"{address.host} answered {status}: {self._detail[:400]}"
        if status == 402 or self.says(_NO_CREDIT):
            return GlimError(f"The account has no credit left; add some, and run again. {said}")
        if status in _BUSY or status >= 500:
            return TransientError(f"HTTP {status}", _retry_after(self._headers))
        if status in (401, 403):
            permission = ", and that it has permission for this model" if status == 403 else ""
            return GlimError(
                f"The key was refused; check {address.key_variable}{permission}. {said}"
            )
        if status == 413 or self.says(_OVERFLOW):
            return GlimError(f"The prompt does not fit the model's context. {TOO_LONG} {said}")
        if status == 404:
            return GlimError(
                f"There is no model {address.model!r} at {address.url}; check the name and the "
                f"address, which for most servers ends in /v1. {said}"
            )
        return GlimError(f"The request for model {address.model!r} was refused. {said}")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds, from a number of them or from a date."""
    for name, unit in (("retry-after-ms", 1e-3), ("retry-after", 1.0)):
        value = headers.get(name, "")
        try:
            seconds = float(value) * unit
        except ValueError:
            date = email.utils.parsedate_tz(value)
            seconds = email.utils.mktime_tz(date) - time.time() if date else math.nan
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    return None
