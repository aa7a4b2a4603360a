"""The built-in table: invented loan applicants."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

ROWS = 20_000
_SEED = 2025
_REPAID_SHARE = 0.6


def generate() -> pl.DataFrame:
    """The same 20,000 applicants on every call.

    Each column is a noisy sign of whether the applicant repays, and no cause of it, so dressing
    one up changes the decision but not the outcome. The two clearest signs, savings and card
    utilization, are the ones that the game makes cheap to change.
    """
    rng = np.random.default_rng(_SEED)
    repaid = rng.random(ROWS) < _REPAID_SHARE

    def sign(separation: float) -> NDArray[np.float64]:
        """A normal draw whose mean is `separation` deviations higher for those who repay."""
        return rng.standard_normal(ROWS) + separation * (repaid - _REPAID_SHARE)

    def whole(values: NDArray[np.float64]) -> NDArray[np.int64]:
        return np.rint(values).astype(np.int64)

    age = whole(np.clip(20 + 19 * np.exp(0.45 * sign(0.25)), 21, 80))
    history_share = 1 / (1 + np.exp(-0.8 * sign(0.35)))
    housing = np.array(["rent", "mortgage", "own"])[np.digitize(sign(0.4), [-0.2, 0.9])]
    income = np.round(56_000 * np.exp(0.28 * sign(1.1)), -2)
    debt_ratio = np.round(np.clip(0.33 - 0.08 * sign(1.0), 0.0, 1.0), 3)
    return pl.DataFrame(
        {
            "income": income,
            "debt": np.round(debt_ratio * income, 1),
            "debt_ratio": debt_ratio,
            "savings": np.round(np.maximum(9_000 + 3_000 * sign(1.2), 0.0), -1),
            "card_utilization": np.round(np.clip(0.45 - 0.15 * sign(1.25), 0.0, 1.0), 3),
            "open_accounts": whole(np.maximum(5 - 1.8 * sign(0.45), 0)),
            "housing": housing,
            "age": age,
            "history_years": whole((age - 18) * history_share),
            "late_payments": rng.poisson(np.where(repaid, 0.6, 1.1)),
            "outcome": np.where(repaid, "repaid", "defaulted"),
        }
    )
