import polars as pl
import pytest

from glim_rs import GlimError, audit

pytestmark = pytest.mark.filterwarnings("ignore:Rows of your table are about to be sent")


def test_an_audit_probes_the_language_model_within_the_budget(fit, people, server):
    fitted = fit()
    X, sent = people[1].drop("outcome").head(8), len(server.bodies)
    result = audit(fitted, X, queries=6)
    assert result.model["method"] == "probed"
    assert result.counts["rejected"] == (fitted.predict(X) != "repaid").sum() > 0
    assert 8 < len(server.bodies) - sent <= 8 + 6 * result.counts["rejected"]


def test_many_requests_need_a_stated_budget(fit, people, server):
    sent = len(server.bodies)
    with pytest.raises(GlimError, match="could take 6,800 requests"):
        audit(fit(), pl.concat(people).drop("outcome"))
    assert len(server.bodies) == sent
