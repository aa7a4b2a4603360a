"""Values over seeds, as text."""

from collections.abc import Iterable, Sequence
from statistics import fmean, stdev


def mean_and_sd(values: Sequence[float], digits: int = 3, scale: float = 1) -> str:
    """The mean, with the standard deviation over seeds unless that rounds to nothing."""
    if not values:
        return "-"
    deviation = scale * stdev(values) if len(values) > 1 else 0
    mean = f"{scale * fmean(values):.{digits}f}"
    return f"{mean} ± {deviation:.{digits}f}" if round(deviation, digits) else mean


def percent(values: Sequence[float]) -> str:
    return mean_and_sd(values, 1, 100)


def error_size(values: Sequence[float]) -> str:
    """The mean of what may be no more than rounding error."""
    mean = fmean(values)
    return "0" if mean == 0 else f"{mean:.0e}" if abs(mean) < 1e-4 else f"{mean:.2g}"


def value_range(values: Iterable[float], form: str = ".3f") -> str:
    ordered = sorted(values)
    ends = [format(value, form) for value in ordered[:1] + ordered[-1:]]
    return " to ".join(dict.fromkeys(ends)) or "-"
