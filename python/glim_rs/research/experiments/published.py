"""Figures published by Lv et al. (2025). They stand beside ours; nothing is tuned to them."""

from typing import NamedTuple


class Pair(NamedTuple):
    behavior: str
    policy: str
    js: float
    """By the paper's estimator, which is not public."""
    accuracy: float


PAIRS = {
    "in the dark + linear": Pair("in-the-dark", "linear", 0.168, 75.9),
    "in the dark + MLP": Pair("in-the-dark", "mlp", 0.183, 81.7),
    "network + GNN": Pair("network", "gnn", 0.226, 82.3),
    "prospect + linear": Pair("prospect", "linear", 0.133, 83.6),
    "rational + MLP": Pair("rational", "mlp", 0.176, 80.1),
    "prospect + MLP": Pair("prospect", "mlp", 0.152, 77.8),
}
MIXED_COSINES = {50: 0.733, 100: 0.771, 200: 0.803, 300: 0.822}

_SETS = ("phiusiil", "cisfraud", "paysim", "credit", "adult", "spam")
_STRATEGIC = {
    "DeepSeek-V3": (85.10, 84.62, 85.15, 89.33, 86.22, 94.85),
    "GPT-4o": (86.50, 86.89, 86.83, 89.64, 91.35, 95.97),
    "Claude-3.7": (85.07, 84.98, 84.50, 86.51, 88.58, 94.50),
}
_NON_STRATEGIC = {
    "DeepSeek-V3": (78.90, 78.74, 80.68, 81.45, 78.77, 89.31),
    "GPT-4o": (79.14, 80.15, 81.19, 80.96, 80.23, 91.28),
    "Claude-3.7": (78.40, 78.54, 78.89, 80.39, 83.85, 89.50),
}
STRATEGIC = {model: dict(zip(_SETS, row, strict=True)) for model, row in _STRATEGIC.items()}
NON_STRATEGIC = {model: dict(zip(_SETS, row, strict=True)) for model, row in _NON_STRATEGIC.items()}
"""Accuracy in %, by model and data set. We take the paper's Synthetic to be PaySim."""
SMALL_MODELS = {"Llama-3.2-1B": {"adult": 80.6}, "Llama-3.2-3B": {"adult": 82.1}}
NAME_PATTERNS = {
    "DeepSeek-V3": r"deepseek-(chat-)?v3(?![.\d])",
    "GPT-4o": r"gpt-4o(?!-mini)",
    "Claude-3.7": r"claude-3[-.]7",
    "Llama-3.2-1B": r"llama-?3\.2[-:]1b",
    "Llama-3.2-3B": r"llama-?3\.2[-:]3b",
}
"""How to tell that a `--model` is one of the paper's."""
