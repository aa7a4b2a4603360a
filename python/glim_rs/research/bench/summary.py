"""The results in words and table cells, for the terminal and for the docs."""

from collections.abc import Mapping
from typing import Any

Results = Mapping[str, Any]


def title(results: Results) -> str:
    threads = f"{results['threads']} thread{'s' * (results['threads'] > 1)}"
    return f"{results['description']}; {threads} on {results['machine']}."


def cells(results: Results) -> list[list[str]]:
    """The heading, then a line for each baseline. The first two columns hold names."""
    lines = [["kernel", "baseline", "ours", "rows/s", "baseline", "ours is", "target"]]
    for kernel in results["kernels"]:
        for index, (name, seconds) in enumerate(kernel["baselines"].items()):
            ratio, target = kernel["seconds"] / seconds, kernel["targets"].get(name)
            ours = [kernel["name"], _time(kernel["seconds"]), _rate(kernel["rows_per_second"])]
            first, *ours = ours if index == 0 else ["", "", ""]
            goal = (
                ""
                if target is None
                else f"{_goal(target)} {'met' if ratio <= target else 'MISSED'}"
            )
            lines.append([first, name, *ours, _time(seconds), verdict(ratio, target), goal])
    return lines if any(line[-1] for line in lines[1:]) else [line[:-1] for line in lines]


def verdict(ratio: float, target: float | None = None) -> str:
    """`ratio` is our time over the baseline's. It is worded as its target is."""
    if (target or ratio) < 1 and ratio < 1:
        return f"{1 / ratio:,.{2 if ratio > 0.1 else 0}f} x faster"
    return f"{ratio:,.2f} x as long"


def notes(results: Results) -> list[str]:
    lines = []
    for kernel in results["kernels"]:
        sentences = [kernel["note"], _peaks(kernel)]
        if any(sentences):
            lines.append(" ".join([f"{kernel['name']}:", *filter(None, sentences)]))
    for solver, extra in results["fit_memory"].items():
        lines.append(f"Peak memory of fit ({solver}): the input plus {extra:.2f} x its size.")
    lines += [f"Not run: {name}. {why}" for name, why in results["not_run"].items()]
    return lines + [f"Not timed: {name}. {why}" for name, why in results["disagreed"].items()]


def _peaks(kernel: Results) -> str:
    if kernel["peak_bytes"] is None:
        return ""
    others = [f" ({name}: {_size(peak)})" for name, peak in kernel["baseline_peak_bytes"].items()]
    return f"Peak memory {_size(kernel['peak_bytes'])} above the input{''.join(others)}."


def _goal(target: float) -> str:
    return f">= {1 / target:,g}" if target < 1 else f"<= {target:g}"


def _size(count: int) -> str:
    return f"{count / 1e6:,.{1 if count < 1e7 else 0}f} MB"


def _rate(rate: float) -> str:
    return f"{rate / 1e6:,.1f} M" if rate >= 1e6 else f"{rate / 1e3:,.1f} k"


def _time(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:,.{2 if seconds < 100 else 0}f} s"
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else "1.00 s"
