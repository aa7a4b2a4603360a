"""Each provider's replies and failures, through its real SDK."""

import email.utils
import json
import re
import time
import warnings

import pytest

from glim_rs import GlimWarning
from llm.conftest import NAMES
from llm.loopback import KEY, cases_in, status, texts_of

HOSTED = ["openai", "anthropic", "deepseek", "openrouter"]
hosted = pytest.mark.parametrize("provider", HOSTED)
each_sdk = pytest.mark.parametrize("provider", ["openai", "anthropic"])
DECISIONS, SCORES = [False, False, True], pytest.approx([-1.5, -0.5, 0.5])
SMALL = ("--llm-rows", 2, "--move-rows", 0)


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("provider", [*HOSTED, "server"])
def test_answers_and_scores(predict, provider, batch):
    found = predict(provider, batch=batch)
    assert found.decisions == DECISIONS
    assert found.scores == ([-1, -1, 1] if provider == "anthropic" else SCORES)


@pytest.mark.parametrize("provider", [*HOSTED, "server"])
def test_tokens_are_counted(server, results, provider):
    url = ("--base-url", f"{server.url}/{provider}")
    spent = results(*SMALL, *url, name=NAMES[provider])["llm"]["spending"]
    assert spent["input_tokens"] == server.input_tokens
    assert spent["output_tokens"] == server.output_tokens
    assert spent["cached_input_tokens"] == (0 if provider == "server" else 10 * len(server.bodies))


def test_prompt_caches_are_told_where_the_examples_end(server, predict):
    for provider in HOSTED:
        predict(provider, 1, examples=2)
    openai, anthropic, deepseek, openrouter = server.bodies
    marked = ["prompt_cache_breakpoint" in str(message) for message in openai["messages"]]
    assert marked == [False, False, False, False, True, False]
    marked = ["cache_control" in message["content"][0] for message in anthropic["messages"]]
    assert marked == [False, False, False, True, False]
    assert deepseek["thinking"] == {"type": "disabled"}
    assert openrouter["provider"] == {"require_parameters": True}


@hosted
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"ending": "cut off"}, "cut off"),
        ({"ending": "refused"}, "refused"),
        ({"ending": "schema_enforcement_failed"}, "discarded"),
        ({"text": "   "}, "empty"),
        ({"text": "No idea, but yes is possible"}, "malformed"),
    ],
)
def test_a_bad_answer_is_retried_and_then_unanswered(server, predict, provider, fault, reason):
    tries = {0: 1, 1: 99, 2: 0}

    def spoil(body):
        skill = cases_in(texts_of(body)[-1])[None]["skill"]
        tries[skill] -= 1
        return fault if tries[skill] >= 0 else None

    server.fault = spoil
    assert predict(provider).decisions == [False, reason, True]
    assert len(server.bodies) == 2 + 3 + 1


def test_a_retry_differs_and_has_more_room(server, predict):
    server.faults = [{"ending": "cut off"}]
    predict(rows=1, thinking_tokens=100)
    assert [body["max_completion_tokens"] for body in server.bodies] == [108, 216]
    assert texts_of(server.bodies[1])[-1].endswith("Answer with one word: yes or no.")


@hosted
def test_a_batch_is_matched_by_id(server, predict, provider):
    server.faults = [{"keep": lambda _: [3, 2, 2, 0]}]
    found = predict(provider, 4, batch=4)
    assert found.decisions == [False, False, True, True]
    if provider != "anthropic":
        assert found.scores == pytest.approx([-1.5, -0.5, 0.5, 1.5])
    again = [c["skill"] for b in server.bodies[1:] for c in cases_in(texts_of(b)[-1]).values()]
    assert sorted(again) == [1, 2]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({"keep": lambda _: [2, 0]}, [False, "missing", True]),
        ({"text": '{"cases": [{"id": 1, "decision": "y'}, ["malformed"] * 3),
        ({"text": '{"cases": 3}'}, ["malformed"] * 3),
        (
            {"text": '```json\n{"cases": [{"id": "3", "decision": "No"}, {"id": 1}, 7]}\n```'},
            ["malformed", "missing", False],
        ),
    ],
)
def test_what_a_batch_leaves_out_is_not_guessed(server, predict, fault, expected):
    server.faults = [fault]
    assert predict(batch=3, retries=0).decisions == expected


@pytest.mark.parametrize(
    ("top", "score"),
    [({"Yes": -0.1, "maybe": -3.0, "I": -7.0}, 6.9), ({"Yes": 0.0, "no": -9999.0}, 1)],
)
def test_a_label_outside_the_top_tokens_gets_the_last_value(server, predict, top, score):
    listed = [{"token": token, "logprob": value} for token, value in top.items()]
    logprobs = {"content": [{**listed[0], "top_logprobs": listed}]}
    choice = {"message": {"content": "Yes"}, "finish_reason": "stop", "logprobs": logprobs}
    server.faults = [{"body": {"choices": [choice]}}]
    assert predict(rows=1).scores == pytest.approx([score])


@each_sdk
@pytest.mark.parametrize(
    "fault",
    [status(500), status(529), {"body": None}, {"body": b"<html>"}, {"body": {"x": 1}}],
    ids=["500", "529", "hang-up", "not-json", "foreign-json"],
)
def test_a_passing_failure_is_retried(server, predict, provider, fault):
    server.faults = [fault, fault]
    assert predict(provider, 1).decisions == [False]
    assert len(server.bodies) == 3


@each_sdk
def test_a_time_out_is_retried_and_may_have_been_billed(server, results, provider):
    server.faults = [{"sleep": 3}]
    study = results(*SMALL, "--timeout", 0.5, name=NAMES[provider])["llm"]
    assert not study["results"]["aware"]["unanswered"]
    assert server.times[1] - server.times[0] < 2.9
    assert study["spending"]["unconfirmed_cost"] > 0


@each_sdk
@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry_after": 0.3}, 0.3),
        ({"retry_after_ms": 250, "retry_after": 7200}, 0.25),
        ({"retry_after": "soon"}, 0),
    ],
)
def test_retry_after_is_honored(server, predict, provider, headers, seconds):
    server.faults = [status(429, **headers)]
    assert predict(provider).decisions == DECISIONS
    assert server.times[1] - server.times[0] >= seconds


@pytest.mark.parametrize("as_date", [False, True])
def test_a_wait_of_hours_ends_the_run_and_keeps_the_answers(server, predict, as_date):
    wait = email.utils.formatdate(time.time() + 7220, usegmt=True) if as_date else 7200
    server.faults = [None, status(429, retry_after=wait)]
    assert predict(concurrency=1).decisions == [False, *["the server asks to wait 120 minutes"] * 2]


def test_a_server_that_goes_down_is_not_asked_for_every_row(server, predict):
    server.faults, server.fault = [None], lambda _: status(503)
    decisions = predict(rows=30, concurrency=1, retries=1).decisions
    assert len(server.bodies) == 25
    assert decisions.count("the server keeps failing (HTTP 503)") == 30 - 1 - 8
    assert sum(isinstance(decision, bool) for decision in decisions) == 1
    server.fault = lambda _: None
    assert predict(rows=30).decisions == [i >= 2 for i in range(30)]


def test_a_server_that_never_answers(server, predict):
    server.fault = lambda _: {"body": None}
    assert re.search(r"No reply from http://127.0.0.1.*no connection", predict("server").err)


@hosted
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (status(404, "model not found"), "There is no model"),
        (status(403, "Your project has no access to this model"), "has permission for this model"),
        (status(400, "prompt is too long: 9000 tokens > 8000 maximum"), "does not fit"),
        (status(400, "the request exceeds the available context size"), "does not fit"),
        (status(400, "max_tokens and the prompt exceeded the context length"), "does not fit"),
        (status(429, "insufficient_quota"), "no credit left"),
        (status(400, "Model Not Exist"), "was refused.*Model Not Exist"),
    ],
)
def test_a_lasting_failure_ends_the_run_at_once(server, predict, provider, fault, message):
    server.fault = lambda _: fault
    found = predict(provider, 20)
    assert (found.status, len(server.bodies)) == (2, 1)
    assert re.search(message, found.err)


@hosted
def test_a_bad_or_absent_key(server, predict, provider, monkeypatch):
    variable = f"{provider.upper()}_API_KEY"
    monkeypatch.setenv(variable, "sk-wrong")
    err = predict(provider, 20).err
    assert f"check {variable}" in err
    assert "sk-wrong" not in err
    monkeypatch.delenv(variable)
    assert f"Set {variable}" in predict(provider).err
    assert len(server.bodies) == 1


def test_openrouter_errors_under_status_200(server, predict):
    server.faults = [{"body": {"error": {"code": 502, "message": "upstream"}}}]
    assert predict("openrouter", 1).decisions == [False]
    server.faults = [{"body": {"error": {"code": 402, "message": "pay"}}}]
    assert "no credit left" in predict("openrouter", 2).err


def test_anthropic_runs_out_of_context_while_answering(server, predict):
    server.faults = [{"ending": "model_context_window_exceeded"}]
    assert "no room in the model's context" in predict("anthropic").err


def test_what_is_meant_for_openai_goes_to_nobody_else(server, predict, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: private\nAuthorization: Bearer private")
    assert predict("server", 1).decisions == [False]
    assert KEY not in str(server.headers)
    assert "private" not in str(server.headers)
    monkeypatch.setenv("GLIM_API_KEY", "mine")
    predict("server", 2)
    assert server.headers[-1]["authorization"] == "Bearer mine"


@pytest.mark.parametrize("drops", ["turns", "tokens"])
@pytest.mark.parametrize("share", [0.2, 0.7, 0.999])
def test_silent_truncation_is_an_error_and_nothing_is_stored(server, predict, drops, share):
    predict(rows=1)
    words = server.input_tokens
    server.context, server.drops = int(share * words), drops
    assert "does not fit the server's context" in predict("server").err
    server.context, sent = words + 70, len(server.bodies)
    assert predict("server").decisions == DECISIONS
    assert len(server.bodies) - sent == 2 + 3  # two probes, and every row


def test_a_server_without_token_counts_cannot_be_checked(server, predict):
    server.fault = lambda _: {"usage": None}
    found = predict("server")
    assert (found.decisions, "goes unnoticed" in found.err) == (DECISIONS, True)


def test_concurrency_is_used_and_bounded(server, predict):
    server.delay = 0.2
    predict(rows=7, concurrency=3)
    assert server.most_under_way == 3


def test_the_user_is_told_before_rows_leave(server, fit, people):
    rows = people[1].head(2)
    with warnings.catch_warnings(action="error", category=GlimWarning):
        with pytest.raises(GlimWarning, match=r"to be sent to 127.0.0.1 \(openai:gpt-4o-mini\)"):
            fit().predict(rows)
        assert not server.bodies
        assert len(fit("server").predict(rows)) == 2


def test_list_prices_count_cached_tokens_at_their_own_rates(server, results):
    cost = results(*SMALL, name=NAMES["anthropic"])["llm"]["spending"]["cost"]
    # Dollars a million for claude-haiku-4-5: input 1, cache read 0.1, cache write 1.25, output 5.
    each = -15 + 1 + 6.25 + 5
    assert cost == pytest.approx((server.input_tokens + each * len(server.bodies)) / 1e6)


@pytest.mark.parametrize("concurrency", [1, 8])
def test_the_cost_limit_is_never_passed_and_a_rerun_goes_on(server, predict, concurrency):
    settings = {"price": (1000, 1000), "thinking_tokens": 0, "concurrency": concurrency}
    decisions = predict(rows=40, max_cost=4.0, **settings).decisions
    assert 2.0 < (server.input_tokens + server.output_tokens) / 1000 <= 4.0
    assert decisions.count("cost limit reached") == 40 - len(server.bodies)
    assert predict(rows=40, **settings).decisions == [i >= 2 for i in range(40)]
    assert len(server.bodies) == 40


def test_a_limit_needs_a_price(cli, command):
    arguments = command(*SMALL, "--json", name="anthropic:unheard-of")
    assert "--price" in cli(*arguments, "--max-cost", 1)[2]
    assert json.loads(cli(*arguments)[1])["llm"]["spending"]["cost"] is None
