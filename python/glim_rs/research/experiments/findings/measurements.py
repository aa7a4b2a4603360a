"""Look up stored measurements by kind, data set and settings."""

from collections.abc import Iterable, Sequence
from typing import Any

from glim_rs.research.experiments.sources import TITLES

Result = dict[str, Any]
CONSTRUCTED = "The weights are constructed, not those of a pretrained model."


class Measurements:
    def __init__(self, results: dict[str, Any]) -> None:
        self.data: dict[str, Any] = results["data"]
        self._all: list[dict[str, Any]] = results["measurements"]

    def find(self, kind: str, **settings: Any) -> list[dict[str, Any]]:
        return [
            each
            for each in self._all
            if each["kind"] == kind and settings.items() <= each["settings"].items()
        ]

    def results(self, kind: str, **settings: Any) -> list[Result]:
        return [each["result"] for each in self.find(kind, **settings)]

    def by_data(self, kind: str, **settings: Any) -> dict[str, list[Result]]:
        """Under each data set's label, a result for each seed."""
        found: dict[str, list[Result]] = {}
        for each in self.find(kind, **settings):
            found.setdefault(self.label(each["data"]), []).append(each["result"])
        return found

    def by_setting(self, kind: str, setting: str) -> dict[Any, list[Result]]:
        values = sorted({each["settings"][setting] for each in self.find(kind)})
        return {value: self.results(kind, **{setting: value}) for value in values}

    def label(self, name: str) -> str:
        return str(self.data[name]["label"]) if name in self.data else TITLES[name]

    def missing_data(self, labels: Iterable[str], wanted: Iterable[str]) -> str:
        """Which of the data sets `wanted` are not among `labels`, or are only samples."""
        shown, names = set(labels), list(wanted)
        measured = [name for name in names if self.label(name) in shown]
        lacks = {
            "On samples only": [name for name in measured if not self.data[name]["whole"]],
            "Not run": [name for name in names if name not in measured],
        }
        listed = {lack: ", ".join(map(TITLES.__getitem__, sets)) for lack, sets in lacks.items()}
        return " ".join(f"{lack}: {sets}." for lack, sets in listed.items() if sets)


def column(runs: Sequence[Result], key: str, table: str = "results", **where: Any) -> list[float]:
    """From each run's table, the values of the rows that match."""
    return [row[key] for run in runs for row in run[table] if where.items() <= row.items()]


def values_at(runs: Sequence[Result], *path: str) -> list[float]:
    """From each run, the value at the end of `path`, if it has one."""
    values: list[Any] = list(runs)
    for key in path:
        values = [value[key] for value in values if key in value]
    return values


def set_for_figure(sets: dict[str, list[Result]]) -> tuple[str, list[Result]]:
    """The data set for a figure that has room for one."""
    label = TITLES["credit"] if TITLES["credit"] in sets else next(iter(sets), "")
    return label, sets.get(label, [])
