"""Put measured figures into the docs.

    python benches/publish.py FILE...

A file holds the output of `glim-rs bench --json`. Of several files on one table, a later one's
kernels replace earlier ones. A block of figures is replaced whole, if the files have its figures.
"""

import argparse
import json
import re
from collections.abc import Sequence
from pathlib import Path

from glim_rs.atomic import write_text
from glim_rs.research.bench import headline, regression, runner, summary

ROOT = Path(__file__).parents[1]
PAGE = "docs/benchmarks.md"
NOTES = ("trees", "audit", "linf", "Peak")
"""The notes on the quality of answers, and on memory. The command prints the others too."""
OWN = ("two threads", "ten times", "pandas")
OWN_TITLE = "Our own code, beside one thread, a tenth of the job, or a Polars frame:"


def merged(files: Sequence[dict]) -> dict[str, dict]:
    """The results by table."""
    tables: dict[str, dict] = {}
    for results in (each for file in files for each in file.get("tables", [file])):
        name = results["table"]
        if results["disagreed"]:
            raise SystemExit(f"On {name} the sides disagree on {', '.join(results['disagreed'])}.")
        known = tables.setdefault(name, results)
        if any(known[key] != results[key] for key in regression.SETTING):
            raise SystemExit(f"The files on {name} differ in size, threads or machine.")
        kernels = {kernel["name"]: kernel for kernel in known["kernels"] + results["kernels"]}
        not_run = known["not_run"] | results["not_run"]
        known["kernels"] = [*kernels.values()]
        known["not_run"] = {key: why for key, why in not_run.items() if key not in kernels}
        known["fit_memory"] |= results["fit_memory"]
    return tables


def markdown(cells: Sequence[Sequence[str]], left: int = 1) -> str:
    head, *lines = cells
    rule = ["---"] * left + ["--:"] * (len(head) - left)
    return "\n".join(f"| {' | '.join(line)} |" for line in [head, rule, *lines])


def benchmark_blocks(tables: dict[str, dict]) -> dict[str, str]:
    blocks = {}
    if found := [tables[name] for name in headline.TABLES if name in tables]:
        if missing := [name for name in headline.TABLES if name not in tables]:
            raise SystemExit(f"The headline table needs results on {', '.join(missing)} too.")
        times = markdown(summary.headline_cells(found))
        blocks["headline"] = f"{times}\n\n{summary.headline_title(found)}"
        blocks["checks"] = markdown(summary.check_cells(found))
    if results := tables.get(runner.DEFAULT):
        notes = "\n".join(f"- {note}" for note in summary.notes(results) if note.startswith(NOTES))
        head, *lines = ([*line[:3], *line[5:]] for line in summary.cells(results))
        others = [line for line in lines if not line[0].startswith(OWN)]
        own = [[line[0], *line[3:]] for line in lines if line[0].startswith(OWN)]
        parts = [summary.title(results), markdown([head, *others], 2), notes]
        parts += [OWN_TITLE, markdown([[head[0], *head[3:]], *own])] if own else []
        blocks[runner.DEFAULT] = "\n\n".join(parts).strip()
    return blocks


def publish(paths: list[Path], root: Path) -> None:
    blocks = benchmark_blocks(merged([json.loads(path.read_text()) for path in paths]))

    def renewed(found: re.Match[str]) -> str:
        start, name, before, old, end = found.groups()
        return start + before + blocks.get(name, old) + end

    block = re.compile(r"(<!-- figures: ([\w ]+) -->)(\s*)(.*?)(\s*<!-- end -->)", re.DOTALL)
    write_text(root / PAGE, block.sub(renewed, (root / PAGE).read_text("utf-8")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    publish(parser.parse_args().files, ROOT)
