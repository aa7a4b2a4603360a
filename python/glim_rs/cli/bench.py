"""`glim-rs bench`."""

import json
from typing import Annotated

import typer

from glim_rs import _core, checks
from glim_rs.cli import options
from glim_rs.cli.options import Reading, grouped, option
from glim_rs.cli.terminal import progress, say, table, wrapped
from glim_rs.errors import GlimError

DATA = (
    "A file, a data set's name, or a table of the benchmarks: generated (the default), "
    "credit-copies, phiusiil-copies, census-kdd, generated-phiusiil, generated-paysim, "
    "generated-cisfraud, or headline for those six."
)


@grouped
def bench(
    data: Annotated[str, typer.Argument(help=DATA, show_default=False)] = "generated",
    label: options.Label = None,
    favorable: options.Favorable = None,
    game_path: options.GamePath = None,
    ignore: options.Ignore = None,
    rows: Annotated[int | None, option("Another size for a table of the benchmarks.", "N")] = None,
    repeats: Annotated[
        int | None, option("Best of so many within 4 s; default 30, headline 5.", "N")
    ] = None,
    kernel: Annotated[list[str] | None, option("Time only this; may be repeated.", "NAME")] = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    *,
    reading: Reading,
) -> None:
    """Time glim-rs beside NumPy, scikit-learn, cvxpy, recourse tools and a plain read."""
    # Polars gets the same number of threads, also where the environment sets ours.
    threads = _core.thread_count(checks.threads(threads))
    options.limit_threads(threads)
    from glim_rs.cli import inputs
    from glim_rs.research.bench import headline, runner, summary
    from glim_rs.research.bench.labeled_table import LabeledTable

    if repeats is not None:
        checks.whole(repeats, "--repeats", high=1000)
    if rows is not None:
        checks.whole(rows, "--rows", low=1000, high=20_000_000)
    with progress() as report:
        report(f"Preparing {data}")
        if runner.is_named(data):
            if any([label, favorable, game_path, ignore, reading != Reading()]):
                raise GlimError(f"The table {data} has its own label and game. Name a file.")
            suite = None if data == headline.NAME else runner.named_suite(data, rows, threads)
        else:
            if rows is not None:
                raise GlimError(f"--rows goes only with a generated table, and not with {data}.")
            file = inputs.given_game(game_path)
            _, found, game = inputs.open_labeled(
                data, reading.after(file), file, label, favorable, ignore or []
            )
            given = LabeledTable(found.features, found.qualified, game, found.label)
            synthetic = data == "loans" and inputs.is_data_set(data)
            suite = runner.table_suite(data, given, threads, synthetic)
        if suite is None:
            results = runner.run_headline(rows, threads, repeats, report, kernel or [])
        else:
            results = runner.run_benchmarks(suite, repeats, report, kernel or [])
    tables = results.get("tables", [results])
    if as_json:
        parts = [json.dumps(results, indent=2)]
    elif suite is None:
        parts = [
            wrapped(summary.headline_title(tables)),
            table(summary.headline_cells(tables)),
            table(summary.check_cells(tables)),
            "\n".join(map(wrapped, summary.omissions(results))),
        ]
    else:
        parts = [
            wrapped(summary.title(results)),
            table(summary.cells(results), left=2) if results["kernels"] else "",
            "\n".join(map(wrapped, summary.notes(results))),
        ]
    say("\n\n".join(filter(None, parts)))
    if any(each["disagreed"] for each in tables):
        raise typer.Exit(1)
