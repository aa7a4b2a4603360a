"""What tokens cost, and a limit that is never passed."""

import threading
from collections.abc import Callable

from glim_rs.errors import GlimError, import_extra
from glim_rs.llm.backends.address import PROVIDERS, Address
from glim_rs.llm.backends.base import Request, Usage
from glim_rs.llm.messages import setting

Price = Callable[[Usage], float]
"""Dollars for one request."""

_OVERHEAD_TOKENS = 16
_SCHEMA_TOKENS = 1000
"""Providers add their own instructions for a schema."""


def price_of(address: Address, given: tuple[float, float] | None) -> Price | None:
    """The given rates, with no discount for cached tokens; else the list price, if it is known."""
    if given is not None:
        return lambda usage: (given[0] * usage.input + given[1] * usage.output) / 1e6
    if address.provider not in PROVIDERS:
        return None if address.is_remote else lambda _: 0.0
    prices = import_extra("genai_prices", "llm", "A hosted model")

    def listed(usage: Usage) -> float:
        read = min(usage.cache_read, usage.input)
        tokens = prices.Usage(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=read,
            cache_write_tokens=min(usage.cache_write, usage.input - read),
        )
        found = prices.calc_price(tokens, address.model, provider_id=address.provider)
        return float(found.total_price)

    try:
        listed(Usage(1, 1))
    except LookupError:
        return None
    return listed


def worst_usage(request: Request) -> Usage:
    """No tokenizer makes more tokens than bytes, and writing to a cache is the dearest input."""
    tokens = request.size + _OVERHEAD_TOKENS * len(request.messages)
    if request.schema is not None:
        tokens += len(str(request.schema).encode()) + _SCHEMA_TOKENS
    return Usage(tokens, request.max_tokens, cache_write=tokens)


class Budget:
    """A request sets aside its worst case before it is sent, and settles when the reply comes."""

    def __init__(self, limit: float | None, price: Price | None, model: str) -> None:
        if limit is not None and price is None:
            raise GlimError(
                f"The price of {model} is not known, so {setting('max_cost')} cannot be kept. "
                f"Set {setting('price')} to IN,OUT: dollars a million input and output tokens."
            )
        self._limit, self._price = limit, price or (lambda _: 0.0)
        self._held: list[float] = []
        self._changed = threading.Condition()
        self.spent = 0.0
        self.unconfirmed = 0.0
        """The worst case of requests that may have been billed without our learning how much."""

    def reserve(self, request: Request) -> float | None:
        """The amount set aside, or None if the limit does not allow the request."""
        usage = worst_usage(request)
        amount = max(self._price(usage), self._price(usage._replace(cache_write=0)))
        with self._changed:
            while self._limit is not None:
                left = self._limit - self.spent - self.unconfirmed
                if amount > left:
                    return None
                if amount <= left - sum(self._held):
                    break
                self._changed.wait()
            self._held.append(amount)
        return amount

    def settle(self, amount: float, usage: Usage | None) -> None:
        """`usage` is None when it is not known."""
        with self._changed:
            self._held.remove(amount)
            if usage is None:
                self.unconfirmed += amount
            else:
                self.spent += self._price(usage)
            self._changed.notify_all()
