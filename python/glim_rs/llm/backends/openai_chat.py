"""Chat completions, through OpenAI's SDK: OpenAI, DeepSeek, OpenRouter and one's own server."""

import os
from typing import Any

from glim_rs.llm.backends.address import Address
from glim_rs.llm.backends.base import (
    Ending,
    LabelOdds,
    Reply,
    Request,
    TransientError,
    Usage,
    label_odds,
    label_of,
)
from glim_rs.llm.backends.failures import StatusError
from glim_rs.llm.backends.parameters import Parameters
from glim_rs.llm.backends.remote import RemoteBackend

TOP_LOGPROBS = 20
_EXTRA_BODY: dict[str, dict[str, Any]] = {
    "deepseek": {"thinking": {"type": "disabled"}},
    "openrouter": {"provider": {"require_parameters": True}},
}
_ENDINGS: dict[str, Ending] = {
    "length": "cut off",
    "max_tokens": "cut off",
    "model_length": "cut off",
    "content_filter": "refused",
    "abort": "discarded",
    "schema_enforcement_failed": "discarded",
    "function_call": "discarded",
    "tool_calls": "discarded",
}
"""Any other is complete, as servers have many names for a normal end."""


class OpenAIBackend(RemoteBackend):
    sdk_name, client_name = "openai", "OpenAI"
    may_give_odds = True

    def __init__(self, address: Address, timeout: float, may_think: bool) -> None:
        optional: dict[str, Any] = {
            "logprobs": TOP_LOGPROBS,
            "temperature": 0,
            "response_format": True,
        }
        # Ollama ignores the newer name, and OpenAI's reasoning models refuse the older one.
        limit_names = ["max_tokens", "max_completion_tokens"]
        if address.provider == "openai":
            optional["prompt_cache"] = True
            limit_names.reverse()
        # Ollama lets a model think unless it is told not to.
        if not may_think and address.provider in ("server", "openai"):
            optional["reasoning_effort"] = "none"
        super().__init__(address, timeout, Parameters(address.model, optional, *limit_names))

    def _create(self, request: Request, parameters: dict[str, Any]) -> Any:
        provider = self._address.provider
        messages: list[dict[str, Any]] = [
            {"role": role, "content": text} for role, text in request.messages
        ]
        extra_body = _EXTRA_BODY.get(provider)
        if "logprobs" in parameters:
            parameters |= {"logprobs": True, "top_logprobs": parameters["logprobs"]}
        if "response_format" in parameters:
            schema = {"name": "answer", "strict": True, "schema": request.schema}
            parameters["response_format"] = (
                {"type": "json_object"}
                if provider == "deepseek"
                else {"type": "json_schema", "json_schema": schema}
            )
        if parameters.pop("prompt_cache", False):
            # Without an explicit breakpoint, each case would be written to the cache, at a price.
            last = messages[request.shared - 1]
            mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
            last["content"] = [{"type": "text", "text": last["content"], **mark}]
            extra_body = {"prompt_cache_options": {"mode": "explicit"}}
        return self._client.chat.completions.create(
            model=self._address.model,
            messages=messages,
            extra_headers=self._headers(),
            extra_body=extra_body,
            **parameters,
        )

    def _headers(self) -> dict[str, Any]:
        """The SDK takes headers from the environment that are meant for OpenAI alone."""
        if self._address.provider == "openai":
            return {}
        lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        names = ["OpenAI-Organization", "OpenAI-Project", *(s.split(":")[0].strip() for s in lines)]
        own = {"Authorization": f"Bearer {self._address.key()}"}
        return {name: self._sdk.omit for name in names if name} | own

    def _read(self, response: Any) -> Reply:
        choice = response.choices[0] if response.choices else None
        # OpenRouter reports a failure that follows the headers under status 200.
        error = getattr(response, "error", None) or getattr(choice, "error", None)
        if error:
            code = error.get("code") if isinstance(error, dict) else None
            raise StatusError(self._address, code if isinstance(code, int) else 502, error, {})
        if choice is None or choice.finish_reason in ("error", "insufficient_system_resource"):
            raise TransientError("the server gave up", maybe_billed=True)
        text = choice.message.content or ""
        if not isinstance(text, str):
            # Mistral's reasoning models give a list of parts, of which some are thoughts.
            text = "".join(part["text"] for part in text if part["type"] == "text")
        # OpenRouter gives the provider's own reason beside its shorter list of them.
        reasons = choice.finish_reason, getattr(choice, "native_finish_reason", None)
        ending: Ending = next((_ENDINGS[why] for why in reasons if why in _ENDINGS), "complete")
        ending = "refused" if choice.message.refusal else ending
        return Reply(text, _usage(response.usage), ending, _odds(choice.logprobs, text))


def _usage(usage: Any) -> Usage:
    if usage is None:
        return Usage()
    details = usage.prompt_tokens_details
    read = getattr(details, "cached_tokens", 0) or getattr(usage, "prompt_cache_hit_tokens", 0)
    written = getattr(details, "cache_write_tokens", 0)
    counts = (usage.prompt_tokens, usage.completion_tokens, read, written)
    return Usage(*(int(count or 0) for count in counts))


def _odds(logprobs: Any, text: str) -> tuple[LabelOdds, ...]:
    """Tokens are placed from the end, as those of any reasoning come before the text."""
    tokens = getattr(logprobs, "content", None) or []
    found, end = [], len(text)
    for token in reversed(tokens):
        if not text[:end].endswith(token.token):
            # A piece of a character, or the closing token, has no place in the text.
            end = len(text[:end].rstrip("".join(c for c in set(text) if not c.isascii())))
            if not text[:end].endswith(token.token):
                continue
        if label_of(token.token) is not None:
            candidates = [(t.token, t.logprob) for t in (token, *(token.top_logprobs or []))]
            found.append(label_odds(end, candidates))
        end -= len(token.token)
    return tuple(odds for odds in reversed(found) if odds is not None)
