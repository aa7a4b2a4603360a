"""`glim-rs export`."""

from pathlib import Path
from typing import Annotated

import typer

from glim_rs.atomic import refuse_overwrite
from glim_rs.cli.options import option
from glim_rs.cli.terminal import printable, say


def export(
    model: Annotated[Path, typer.Argument(help="A model.json of ours, or a points table.")],
    out: Annotated[Path, option("The file to write: .csv, .sql, .pmml or .txt.", "FILE")],
    base_points: Annotated[float, option("In a .csv, the points at the base odds.", "N")] = 600,
    base_odds: Annotated[
        float, option("Those odds, of the favorable outcome; default 50.", "ODDS")
    ] = 50,
    points_to_double: Annotated[
        float, option("The points that double the odds; default 20.", "N")
    ] = 20,
) -> None:
    """Write a model as a points table, SQL, a PMML scorecard or a LightGBM model."""
    from glim_rs.any_model import open_model
    from glim_rs.deploy.export import export
    from glim_rs.deploy.points import Scaling
    from glim_rs.errors import GlimError

    scaling = Scaling.usual(base_points, base_odds, points_to_double)
    refuse_overwrite(out, [model])
    if (own := open_model(model, allow_pickle=False).own) is None:
        raise GlimError(f"{model} is another library's model. Export a model.json from `run`.")
    scaling = own.scaling if own.scaling and scaling == Scaling.usual() else scaling
    export(own, out, scaling)
    cutoff = f"{scaling.zero:.6g} points" if out.suffix.lower() == ".csv" else "a score of 0"
    say(printable(f"Wrote {out}. It accepts from {cutoff} up."))
