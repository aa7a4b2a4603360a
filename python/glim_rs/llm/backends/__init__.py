"""From a model's name to the back end that answers for it."""

from glim_rs.llm.backends.address import Address
from glim_rs.llm.backends.anthropic_messages import AnthropicBackend
from glim_rs.llm.backends.base import Backend
from glim_rs.llm.backends.local import local_backend
from glim_rs.llm.backends.openai_chat import OpenAIBackend


def connect(address: Address, timeout: float, may_think: bool) -> Backend:
    """Sends nothing, and needs no key yet."""
    if address.provider == "local":
        return local_backend(address.model)
    if address.provider == "anthropic":
        return AnthropicBackend(address, timeout)
    return OpenAIBackend(address, timeout, may_think)
