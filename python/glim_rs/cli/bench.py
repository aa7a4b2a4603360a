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
    "A file, a data set's name, or a generated table: generated (the default, 1,000,000 x 50), "
    "generated-phiusiil, generated-cisfraud or generated-paysim."
)


@grouped
def bench(
    data: Annotated[str, typer.Argument(help=DATA, show_default=False)] = "generated",
    label: options.Label = None,
    favorable: options.Favorable = None,
    game_path: options.GamePath = None,
    ignore: options.Ignore = None,
    rows: Annotated[int | None, option("Another size for a generated table.", "N")] = None,
    repeats: Annotated[int, option("Best of so many, within 4 s; default 30.", "N")] = 30,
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
    from glim_rs.research.bench import runner, summary
    from glim_rs.research.bench.labeled_table import LabeledTable

    checks.whole(repeats, "--repeats", high=1000)
    if rows is not None:
        checks.whole(rows, "--rows", low=1000, high=20_000_000)
    with progress() as report:
        report(f"Preparing {data}")
        if data in runner.GENERATED:
            if any([label, favorable, game_path, ignore, reading != Reading()]):
                raise GlimError("A generated table has its own label and game. Name a file.")
            suite = runner.generated_suite(data, rows, threads)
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
        results = runner.run_benchmarks(suite, repeats, report, kernel or [])
    if as_json:
        say(json.dumps(results, indent=2))
    else:
        parts = [
            wrapped(summary.title(results)),
            table(summary.cells(results), left=2) if results["kernels"] else "",
            "\n".join(map(wrapped, summary.notes(results))),
        ]
        say("\n\n".join(filter(None, parts)))
    if results["disagreed"]:
        raise typer.Exit(1)
