"""Put results of `glim-rs bench --json` into docs/benchmarks.md, and draw its plot.

    python benches/publish.py FILE...

Each table's figures are replaced as a whole. Of several files on one table, a later one's kernels
replace an earlier one's.
"""

import argparse
import io
import json
import re
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from glim_rs.atomic import write_together
from glim_rs.research.bench import regression, runner, summary

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
FASTER, SLOWER = "#1f6f8b", "#c8702a"


def merged(paths: list[Path]) -> dict[str, dict]:
    tables: dict[str, dict] = {}
    for path in paths:
        results = json.loads(path.read_text())
        if results["disagreed"]:
            raise SystemExit(f"In {path} the sides disagree on {', '.join(results['disagreed'])}.")
        known = tables.setdefault(results["table"], results)
        if any(known[key] != results[key] for key in regression.SETTING):
            raise SystemExit(f"{path} differs in size, threads or machine from an earlier file.")
        kernels = {kernel["name"]: kernel for kernel in known["kernels"] + results["kernels"]}
        known["kernels"] = [*kernels.values()]
        known["not_run"] = {k: why for k, why in known["not_run"].items() if k not in kernels}
    return tables


def markdown(results: dict) -> str:
    head, *lines = summary.cells(results)
    rule = ["---", "---", *["--:"] * (len(head) - 2)]
    rows = [f"| {' | '.join(line)} |" for line in [[*map(str.capitalize, head)], rule, *lines]]
    notes = [f"- {note}" for note in summary.notes(results)]
    return "\n".join([summary.title(results), "", *rows, "", *notes]).strip()


def plot(results: dict) -> bytes:
    """How many times as fast as each baseline, with a mark where the target lies."""
    bars = [
        (f"{kernel['name']}  |  {name}", kernel["seconds"] / seconds, kernel["targets"].get(name))
        for kernel in results["kernels"]
        for name, seconds in kernel["baselines"].items()
    ]
    figure = Figure(figsize=(10, 1.3 + 0.27 * len(bars)), layout="constrained")
    axes = figure.subplots()
    for place, (_, ratio, target) in enumerate(bars):
        axes.barh(place, 1 / ratio - 1, 0.65, left=1, color=FASTER if ratio < 1 else SLOWER)
        if target is not None:
            axes.plot(1 / target, place, "|k", markersize=14, markeredgewidth=2)
        end = 1 / min(ratio, target or 1, 1)
        words = summary.verdict(ratio, target)
        axes.annotate(words, (end, place), (6, 0), textcoords="offset points", va="center", size=9)
    speeds = [1 / value for _, *values in bars for value in values if value]
    axes.axvline(1, color="gray", linewidth=0.8)
    axes.set_yticks(range(len(bars)), [label for label, *_ in bars], size=9)
    axes.set(xscale="log", xlim=(min(*speeds, 1) / 1.5, max(*speeds, 1) * 20))
    axes.set(ylim=(len(bars) - 0.4, -0.6), xlabel="Speed of glim-rs over the baseline's")
    axes.xaxis.set(major_formatter=FuncFormatter(lambda x, _: f"{x:,g} x"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"{summary.title(results)}\nBlack marks are the targets.", size=10)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()


def publish(paths: list[Path], page: Path) -> None:
    text, files = page.read_text(), {}
    for name, results in merged(paths).items():
        start, end = f"<!-- figures: {name} -->", "<!-- end -->"
        found = re.search(f"{re.escape(start)}.*?{end}", text, re.DOTALL)
        if found is None:
            raise SystemExit(f"{page} has no place for {name}. Add the lines {start} and {end}.")
        figures = markdown(results)
        if name == runner.DEFAULT:
            picture = page.with_suffix(".png").name
            files[picture] = plot(results)
            figures += (
                f"\n\n![Speed of each kernel over its baselines, with the targets]({picture})"
            )
        text = text.replace(found[0], f"{start}\n{figures}\n{end}")
    write_together(page.parent, {page.name: text, **files})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--page", type=Path, default=PAGE)
    arguments = parser.parse_args()
    publish(arguments.files, arguments.page)
