"""A model in this process, from the Hugging Face hub or a folder."""

import functools
import inspect
import json
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from glim_rs.errors import GlimError, import_extra
from glim_rs.llm.backends.base import (
    LABELS,
    Ending,
    LabelOdds,
    Message,
    Reply,
    Request,
    Usage,
    label_of,
)
from glim_rs.llm.messages import TOO_LONG

_PURPOSE = "A local: model"
_TYPICAL_NEW_TOKENS = 64
_FILES = (".safetensors", ".json", ".jinja")


class LocalBackend:
    """Greedy decoding. Keys and values are kept for the last prompt, and the next one computes
    only what follows the tokens that the two share. The weights load with the first request.
    """

    in_process = may_give_odds = True
    may_truncate = False

    def __init__(self, name: str) -> None:
        self._transformers = import_extra("transformers", "local", _PURPOSE)
        self._transformers.logging.disable_progress_bar()
        self._name = name
        self._config = self._load("AutoConfig")
        self._tokenizer = self._load("AutoTokenizer")
        if not self._tokenizer.chat_template:
            raise GlimError(f"{name} has no chat template. Choose an instruction-tuned model.")
        self.identity = json.dumps(["local", name, _revision(name)])
        self._lock = threading.Lock()
        self._tokens: list[int] = []
        self._memory: Any = None

    def count(self, messages: Iterable[Message]) -> int:
        return len(self._encode(messages))

    def prepare(self) -> None:
        _ = self._torch

    def close(self) -> None:
        """The weights stay, for the next call."""

    def send(self, request: Request) -> Reply:
        prompt = self._encode(request.messages)
        limit = getattr(self._config.get_text_config(), "max_position_embeddings", None)
        room = request.max_tokens if limit is None else min(request.max_tokens, limit - len(prompt))
        if room < 1:
            raise GlimError(
                f"The prompt has {len(prompt):,} tokens, but the context of {self._name} holds "
                f"{limit:,}. {TOO_LONG}"
            )
        with self._lock, self._torch.inference_mode():
            scores, reused = self._next(prompt)
            if request.schema is None:
                # Only the two labels are allowed, as a schema would have it on a server.
                odds = self._odds(0, scores)
                text = LABELS[odds.yes > odds.no]
                usage = Usage(len(prompt), 1, reused)
                return Reply(text, usage, odds=(odds._replace(end=len(text)),))
            return self._generate(prompt, scores, room, reused)

    def _generate(self, prompt: list[int], scores: Any, room: int, reused: int) -> Reply:
        stops = self._model.generation_config.eos_token_id
        stops = {self._tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops])}
        written: list[int] = []
        text, odds = "", []
        ending: Ending = "complete"
        while (token := int(scores.argmax())) not in stops:
            written.append(token)
            text = self._tokenizer.decode(written)
            if label_of(self._tokenizer.decode([token])) is not None:
                odds.append(self._odds(len(text), scores))
            if len(written) == room:
                ending = "cut off"
                break
            scores, _ = self._next(prompt + written)
        return Reply(text, Usage(len(prompt), len(written), reused), ending, tuple(odds))

    def _next(self, tokens: list[int]) -> tuple[Any, int]:
        """The log-probabilities of the next token, and how many tokens were not computed again."""
        held, self._tokens = self._tokens, []  # an interrupt must not leave the two out of step
        pairs = enumerate(zip(held, tokens[:-1], strict=False))
        shared = next((at for at, (a, b) in pairs if a != b), min(len(held), len(tokens) - 1))
        if 0 < shared < len(held):
            # Sliding windows and recurrent states have forgotten what a rewind needs.
            if all(type(layer) is self._transformers.DynamicLayer for layer in self._memory.layers):
                self._memory.crop(shared - len(held))
            else:
                shared = 0
        if shared == 0:
            self._memory = self._transformers.DynamicCache(config=self._model.config)
        fresh = self._torch.tensor([tokens[shared:]], device=self._model.device)
        # A model ignores an argument that it does not know, and transformers has renamed this one.
        names = inspect.signature(self._model.forward).parameters
        memory = {"cache" if "cache" in names else "past_key_values": self._memory}
        logits = self._model(fresh, logits_to_keep=1, **memory).logits
        self._tokens = tokens
        return logits[0, -1].float().log_softmax(-1), shared

    def _odds(self, end: int, scores: Any) -> LabelOdds:
        return LabelOdds(end, *(float(scores[ids].logsumexp(0)) for ids in self._label_tokens))

    @functools.cached_property
    def _label_tokens(self) -> list[list[int]]:
        found = []
        for label in LABELS:
            spellings = [space + word for space in ("", " ") for word in (label, label.title())]
            encoded = [self._tokenizer.encode(s, add_special_tokens=False) for s in spellings]
            found.append(sorted({ids[0] for ids in encoded if len(ids) == 1}))
        if not all(found):
            raise GlimError(f"{self._name} has no single tokens for yes and no. Choose another.")
        return found

    @functools.cached_property
    def _torch(self) -> Any:
        return import_extra("torch", "local", _PURPOSE)

    @functools.cached_property
    def _model(self) -> Any:
        torch, on_gpu = self._torch, self._torch.cuda.is_available()
        # Most processors emulate half precision, which is many times slower.
        dtype = "auto" if on_gpu else torch.float32
        model = self._load("AutoModelForCausalLM", dtype=dtype, use_safetensors=True)
        if not on_gpu:
            _pack_weights(torch, model)
        return model.to("cuda" if on_gpu else "cpu").eval()

    def _encode(self, messages: Iterable[Message]) -> list[int]:
        turns = [{"role": message.role, "content": message.text} for message in messages]
        render = functools.partial(
            self._tokenizer.apply_chat_template,
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        try:
            text = render(turns)
        except import_extra("jinja2", "local", _PURPOSE).TemplateError:
            # Some chat templates have no system role.
            system, first, *rest = turns
            text = render(
                [first | {"content": f"{system['content']}\n\n{first['content']}"}, *rest]
            )
        return list(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _load(self, kind: str, **options: Any) -> Any:
        try:
            loader = getattr(self._transformers, kind)
            return loader.from_pretrained(self._name, trust_remote_code=False, **options)
        except (OSError, ValueError) as error:
            raise GlimError(
                f"Cannot load the model {self._name!r}: {str(error).splitlines()[0]} Give a name "
                "on the Hugging Face hub, or a folder with a chat model's safetensors."
            ) from error


@functools.lru_cache(maxsize=1)
def local_backend(name: str) -> LocalBackend:
    """The last model stays in memory, as `fit` and each `predict` connect anew."""
    return LocalBackend(name)


def _pack_weights(torch: Any, model: Any) -> None:
    """Lay out each linear layer for oneDNN once. Otherwise every product packs the weights again,
    which for the few new tokens of a case takes as long as the arithmetic.
    """
    ops = torch.ops.mkldnn
    needed = ("_reorder_linear_weight", "_linear_pointwise")
    if not torch.backends.mkldnn.is_available() or not all(hasattr(ops, op) for op in needed):
        return

    def product(packed: Any, bias: Any, values: Any) -> Any:
        return ops._linear_pointwise(values, packed, bias, "none", [], "")

    for layer in model.base_model.modules():
        if type(layer) is torch.nn.Linear:
            packed = ops._reorder_linear_weight(layer.weight.detach(), _TYPICAL_NEW_TOKENS)
            layer.forward = functools.partial(product, packed, layer.bias)
            layer.weight = torch.nn.Parameter(layer.weight.new_empty(0), requires_grad=False)


def _revision(name: str) -> Any:
    """What changes when the weights do: the hub's commit, or the files' sizes and times."""
    folder = Path(name)
    if not folder.is_dir():
        hub = import_extra("huggingface_hub", "local", _PURPOSE)
        return Path(str(hub.try_to_load_from_cache(name, "config.json"))).parent.name
    files = sorted(path for path in folder.iterdir() if path.suffix in _FILES)
    return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
