"""The results in words and table cells, for the terminal and for the docs."""

from collections.abc import Mapping, Sequence
from typing import Any

from glim_rs.research.bench import headline
from glim_rs.research.bench.table_kernels import MATRIX

Results = Mapping[str, Any]


def title(results: Results) -> str:
    return f"{results['description']}; {_setting(results)}."


def _setting(results: Results) -> str:
    return f"{results['threads']} thread{'s' * (results['threads'] > 1)} on {results['machine']}"


def cells(results: Results) -> list[list[str]]:
    """The heading, then a line for each baseline. The first two columns hold names."""
    lines = [["kernel", "baseline", "ours", "rows/s", "baseline", "ours is", "target"]]
    for kernel in results["kernels"]:
        for index, (name, seconds) in enumerate(kernel["baselines"].items()):
            ratio, target = kernel["seconds"] / seconds, kernel["targets"].get(name)
            ours = [kernel["name"], _time(kernel["seconds"]), _rate(kernel["rows_per_second"])]
            first, *ours = ours if index == 0 else ["", "", ""]
            goal = "" if target is None else f"{_goal(target)} {_outcome(ratio, target)}"
            lines.append([first, name, *ours, _time(seconds), verdict(ratio, target), goal])
    return lines if any(line[-1] for line in lines[1:]) else [line[:-1] for line in lines]


def headline_cells(tables: Sequence[Results]) -> list[list[str]]:
    """The heading, then a line for each table: our time, and its ratio to the baseline's."""
    lines = [["table", "size", *headline.KERNELS]]
    for results in tables:
        kernels = {kernel["name"]: kernel for kernel in results["kernels"]}
        times = (_timing(kernels[name]) if name in kernels else "-" for name in headline.KERNELS)
        lines.append([results["title"], f"{results['rows']:,} x {results['columns']}", *times])
    return lines


def check_cells(tables: Sequence[Results]) -> list[list[str]]:
    """The heading, then for each table what speed must not be bought with."""
    head = ["accuracy after", "shifted", "naive", "attention", "fit / matrix", "fit's memory"]
    lines = [["table", *head, "approximate", "open"]]
    for results in tables:
        kernels, line = {kernel["name"]: kernel for kernel in results["kernels"]}, ["-"] * 8
        if fit := kernels.get("fit"):
            line[:3] = (f"{value:.2%}" for value in fit["details"]["accuracy_after"].values())
            line[4] = _multiple(fit["seconds"] / fit["baselines"][MATRIX], None)
            line[5] = _multiple(fit["memory_ratio"], fit["memory_target"])
        if attention := kernels.get("attention fit"):
            line[3] = f"{attention['details']['accuracy_after']['attention']:.2%}"
        if response := kernels.get("respond"):
            line[6:] = (f"{response['details'][key]:,}" for key in ("approximate", "open"))
        lines.append([results["title"], *line])
    return lines


def headline_title(tables: Sequence[Results]) -> str:
    return (
        f"Our time, and its multiple of the baseline's; {_setting(tables[0])}. The targets: fit "
        "1 x scikit-learn's plain logistic regression with its encoding (on the CISFraud shape, "
        "without it); respond 4 x its predict; and on the generated shapes, run 6 x Polars' read "
        "and attention fit 1.5 x the gradient solver."
    )


def _timing(kernel: Results) -> str:
    """Against the baseline that has a target, or else the first."""
    name = next(iter(kernel["targets"] or kernel["baselines"]))
    ratio = kernel["seconds"] / kernel["baselines"][name]
    return f"{_time(kernel['seconds'])}, {_multiple(ratio, kernel['targets'].get(name))}"


def _multiple(ratio: float | None, target: float | None) -> str:
    if ratio is None:
        return "-"
    return f"{ratio:.2f} x" + ("" if target is None else f" {_outcome(ratio, target)}")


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
    return lines + omissions(results)


def omissions(results: Results, where: str = "") -> list[str]:
    """Of one table's results, or of those of several."""
    lines = [
        f"{what}: {name}{where}. {why}"
        for key, what in (("not_run", "Not run"), ("disagreed", "Not timed"))
        for name, why in results.get(key, {}).items()
    ]
    for table in results.get("tables", []):
        lines += omissions(table, f" on {table['table']}")
    return lines


def _peaks(kernel: Results) -> str:
    if kernel["peak_bytes"] is None:
        return ""
    others = [f" ({name}: {_size(peak)})" for name, peak in kernel["baseline_peak_bytes"].items()]
    text = f"Peak memory {_size(kernel['peak_bytes'])} above the input{''.join(others)}"
    if (ratio := kernel.get("memory_ratio")) is None or (target := kernel["memory_target"]) is None:
        return f"{text}."
    unit = "its size with it" if kernel["input_bytes"] else "as much"
    return f"{text}: {ratio:.2f} x {unit}, {_goal(target)} {_outcome(ratio, target)}."


def _outcome(ratio: float, target: float) -> str:
    return "met" if ratio <= target else "MISSED"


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
