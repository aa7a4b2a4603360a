"""Where a model's name points."""

import ipaddress
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from glim_rs.errors import GlimError
from glim_rs.llm.messages import setting

PROVIDERS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "deepseek": "https://api.deepseek.com",
    "openrouter": "https://openrouter.ai/api/v1",
}


@dataclass(frozen=True)
class Address:
    provider: str
    """One of `PROVIDERS`, "server" for any other that speaks OpenAI's protocol, or "local"."""
    model: str
    url: str = ""

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def is_remote(self) -> bool:
        try:
            return not ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host not in ("", "localhost")

    @property
    def key_variable(self) -> str:
        """A provider's key must not go to somebody else's server."""
        return f"{self.provider.upper() if self.provider in PROVIDERS else 'GLIM'}_API_KEY"

    def key(self) -> str:
        key = os.environ.get(self.key_variable, "").strip()
        if not key and self.provider in PROVIDERS:
            raise GlimError(f"Set {self.key_variable} to your key for {self.provider}.")
        if not (key.isascii() and key.isprintable()):
            raise GlimError(f"{self.key_variable} holds characters that no key has. Set it again.")
        return key or "no-key"


def address_of(name: Any, base_url: Any) -> Address:
    if not isinstance(name, str) or not name.strip():
        raise GlimError(f"The model's name must be text, such as 'openai:NAME', not {name!r}.")
    provider, _, model = name.partition(":")
    if provider not in (*PROVIDERS, "local") or not model:
        if base_url is None:
            raise GlimError(
                f"Say where the model {name!r} is: local:REPO_OR_FOLDER, "
                f"{', '.join(f'{known}:NAME' for known in PROVIDERS)}, "
                f"or a name with {setting('base_url')}."
            )
        return Address("server", name, _checked(base_url))
    if provider != "local":
        url = base_url or os.environ.get(f"{provider.upper()}_BASE_URL") or PROVIDERS[provider]
        return Address(provider, model, _checked(url))
    if base_url is not None:
        raise GlimError(f"A local: model runs in this process. Leave out {setting('base_url')}.")
    folder = Path(model).expanduser()
    return Address(provider, str(folder.resolve()) if folder.is_dir() else model)


def _checked(url: Any) -> str:
    try:
        parts = urlsplit(url if isinstance(url, str) else "")
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise GlimError("The base URL must be an address such as http://127.0.0.1:11434/v1.")
    if parts.username or parts.password or parts.query:
        raise GlimError(
            "The base URL is stored and shown, so it may hold no password or query. Put a key in "
            "GLIM_API_KEY, or in the provider's own variable."
        )
    return str(url).rstrip("/")
