"""Catch a server that shortens a long prompt without saying so, as Ollama does."""

import dataclasses
from collections.abc import Callable

from glim_rs.errors import GlimError, warn
from glim_rs.llm.backends.base import Message, Reply, Request
from glim_rs.llm.messages import TOO_LONG

PADDING_WORDS = 64


def check_fits(request: Request, send: Callable[[Request], Reply | str]) -> str | None:
    """Send `request` with and without padding in its oldest turn, and compare the token counts.

    A server that drops old turns, or keeps a fixed number of tokens, does not count the padding.
    The padding is also the margin for a request with fewer bytes but more tokens. Returns why the
    check could not be made, if a request failed.
    """
    system, oldest, *rest = request.messages
    padded = (system, Message(oldest.role, oldest.text + " a" * PADDING_WORDS), *rest)
    counts = []
    # The plain one goes last, so that its prefix is what the server remembers.
    for messages in (padded, request.messages):
        reply = send(dataclasses.replace(request, messages=messages, max_tokens=1, schema=None))
        if isinstance(reply, str):
            return reply
        counts.append(reply.usage.input)
    if not all(counts):
        warn("The server reports no token counts, so a prompt that it shortens goes unnoticed.")
    elif not counts[0] - counts[1] >= 0.9 * PADDING_WORDS:
        raise _truncated(counts[1])
    return None


def check_reply(request: Request, reply: Reply) -> None:
    """A cruder test for every reply, in case the server changes: a word is a token at least."""
    if 0 < reply.usage.input < sum(len(m.text.split()) for m in request.messages) // 2:
        raise _truncated(reply.usage.input)


def _truncated(tokens: int) -> GlimError:
    return GlimError(
        f"The prompt does not fit the server's context: it read {tokens:,} tokens, and silently "
        f"drops what is beyond its limit. {TOO_LONG} For Ollama, raise OLLAMA_CONTEXT_LENGTH."
    )
