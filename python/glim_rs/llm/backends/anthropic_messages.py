"""Anthropic's Messages API. It has no log-probabilities and no temperature."""

from typing import Any

from glim_rs.errors import GlimError
from glim_rs.llm.backends.address import Address
from glim_rs.llm.backends.base import Ending, Reply, Request, Usage
from glim_rs.llm.backends.parameters import Parameters
from glim_rs.llm.backends.remote import RemoteBackend
from glim_rs.llm.messages import TOO_LONG

_ENDINGS: dict[str, Ending] = {
    "end_turn": "complete",
    "stop_sequence": "complete",
    "max_tokens": "cut off",
    "refusal": "refused",
}
"""After any other stop reason, such as schema_enforcement_failed, the text is not an answer."""


class AnthropicBackend(RemoteBackend):
    sdk_name, client_name = "anthropic", "Anthropic"
    may_give_odds = False

    def __init__(self, address: Address, timeout: float) -> None:
        optional = {"prompt_cache": True, "response_format": True}
        super().__init__(address, timeout, Parameters(address.model, optional, "max_tokens"))

    def _create(self, request: Request, parameters: dict[str, Any]) -> Any:
        blocks: list[dict[str, Any]] = [{"type": "text", "text": m.text} for m in request.messages]
        if parameters.pop("prompt_cache", False):
            blocks[request.shared - 1]["cache_control"] = {"type": "ephemeral"}
        if parameters.pop("response_format", False):
            wanted = {"type": "json_schema", "schema": request.schema}
            parameters["output_config"] = {"format": wanted}
        turns = zip(request.messages[1:], blocks[1:], strict=True)
        return self._client.messages.create(
            model=self._address.model,
            system=blocks[:1],
            messages=[{"role": message.role, "content": [block]} for message, block in turns],
            **parameters,
        )

    def _read(self, response: Any) -> Reply:
        if response.stop_reason == "model_context_window_exceeded":
            raise GlimError(f"The prompt leaves no room in the model's context. {TOO_LONG}")
        usage = response.usage
        read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
        return Reply(
            "".join(block.text for block in response.content if block.type == "text"),
            Usage(usage.input_tokens + read + written, int(usage.output_tokens), read, written),
            _ENDINGS.get(response.stop_reason, "discarded"),
        )
