"""What the back ends that use a provider's SDK share."""

import functools
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from glim_rs.errors import GlimError, import_extra
from glim_rs.llm.backends.address import Address
from glim_rs.llm.backends.base import (
    Message,
    Reply,
    Request,
    TransientError,
    Usage,
    estimate_tokens,
)
from glim_rs.llm.backends.failures import StatusError
from glim_rs.llm.backends.parameters import Parameters


class RemoteBackend(ABC):
    """The SDKs' own retries are off: the runner must see, pace and pay for every attempt."""

    in_process = False
    sdk_name: str
    client_name: str

    def __init__(self, address: Address, timeout: float, parameters: Parameters) -> None:
        self._address, self._timeout, self._parameters = address, timeout, parameters
        self.identity = json.dumps([address.provider, address.model, address.url])
        self.may_truncate = address.provider == "server"

    def count(self, messages: Iterable[Message]) -> int:
        return estimate_tokens(messages)

    def prepare(self) -> None:
        _ = self._client

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    def send(self, request: Request) -> Reply:
        """A request that is refused for a parameter is not billed, and is sent again at once."""
        while True:
            sent = self._parameters.of(request)
            try:
                reply = self._exchange(request, sent)
            except StatusError as error:
                if error.ending is not None:
                    return Reply("", Usage(), error.ending)
                if not self._parameters.adapt(request, sent, error):
                    raise error.explained() from None
            else:
                self._parameters.accept(sent)
                return reply

    def _exchange(self, request: Request, parameters: dict[str, Any]) -> Reply:
        sdk = self._sdk
        try:
            response = self._create(request, dict(parameters))
        except sdk.APIStatusError as error:
            body, headers = error.body or error.message, error.response.headers
            raise StatusError(self._address, error.status_code, body, headers) from None
        except sdk.APITimeoutError:
            raise TransientError("timed out", maybe_billed=True) from None
        except sdk.APIConnectionError as error:
            never_sent = type(error.__cause__).__name__ == "ConnectError"
            raise TransientError("no connection", maybe_billed=not never_sent) from None
        except (sdk.APIError, json.JSONDecodeError, UnicodeDecodeError):
            raise TransientError("unreadable reply", maybe_billed=True) from None
        try:
            return self._read(response)
        except GlimError:
            raise
        except (AttributeError, TypeError, LookupError, ValueError):
            # The SDKs do not validate what they parse.
            raise TransientError("unreadable reply", maybe_billed=True) from None

    @abstractmethod
    def _create(self, request: Request, parameters: dict[str, Any]) -> Any:
        """The SDK's response. `parameters` is a copy, which may be changed."""

    @abstractmethod
    def _read(self, response: Any) -> Reply: ...

    @functools.cached_property
    def _sdk(self) -> Any:
        return import_extra(self.sdk_name, "llm", "A model on a server")

    @functools.cached_property
    def _client(self) -> Any:
        return getattr(self._sdk, self.client_name)(
            api_key=self._address.key(),
            base_url=self._address.url,
            timeout=self._timeout,
            max_retries=0,
        )
