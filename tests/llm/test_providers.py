"""Parameters that a model refuses, output limits, reasoning, and replies that must be discarded."""

import pytest

from glim_rs import GlimError, respond
from glim_rs.llm import SimulatedMoves
from llm.loopback import status

pytestmark = pytest.mark.filterwarnings("ignore:Rows of your table")
DECISIONS, SCORES = [False, False, True], pytest.approx([-1.5, -0.5, 0.5])
USED_UP = "Could not finish the message because max_tokens or model output limit was reached."
THOUGHT = {"text": "", "ending": "cut off"}


@pytest.mark.parametrize("provider", ["openai", "openrouter", "server"])
@pytest.mark.parametrize("code", [400, 403, 404, 422, 500])
def test_refused_logprobs_leave_the_word_to_decide(server, predict, provider, code):
    refusal = status(code, "You are not allowed to request logprobs from this model")
    server.fault = lambda body: refusal if body.get("logprobs") else None
    found = predict(provider)
    assert (found.decisions, found.scores) == (DECISIONS, [-1, -1, 1])
    assert found.err.count("refuses logprobs") == 1
    assert sum("logprobs" in body for body in server.bodies) == 1


@pytest.mark.parametrize("provider", ["openai", "openrouter"])
def test_a_reasoning_model_is_asked_without_what_it_refuses(server, predict, provider):
    server.refuses = ("temperature", "logprobs", "prompt_cache_options")
    found = predict(provider)
    assert (found.decisions, "refuses temperature" in found.err) == (DECISIONS, True)
    assert len(server.bodies) == 3 + (3 if provider == "openai" else 2)


@pytest.mark.parametrize(
    ("provider", "name"), [("server", "response_format"), ("anthropic", "output_config")]
)
def test_a_model_without_schemas_is_asked_in_words(server, predict, provider, name):
    server.refuses = (name,)
    assert predict(provider, batch=3).decisions == DECISIONS
    assert name not in server.bodies[-1]


@pytest.mark.parametrize(
    ("code", "message", "cap"),
    [
        (400, "Invalid value for 'top_logprobs': must be less than or equal to 5.", 5),
        (400, "Range of top_logprobs should be [0, 8]", 8),
        (400, "Requested sample logprobs of 20, which is greater than max allowed: 10", 10),
        (403, "gpt-4.1 allows top_logprobs up to 3", 3),
        (422, "top_logprobs is too large", 5),
    ],
)
def test_a_cap_on_top_logprobs_keeps_the_scores(server, predict, code, message, cap):
    server.fault = lambda body: status(code, message) if body["top_logprobs"] > cap else None
    found = predict()
    assert (found.scores, "refuses" in found.err) == (SCORES, False)
    assert [body["top_logprobs"] for body in server.bodies[-3:]] == [cap] * 3


@pytest.mark.parametrize("provider", ["openai", "openrouter", "anthropic"])
@pytest.mark.parametrize(
    "fault",
    [
        status(400, f"{USED_UP} Please try again with higher max_tokens."),
        status(422, "The output token limit was exceeded while reasoning"),
        status(400, "Invalid 'max_output_tokens': integer below minimum value."),
    ],
)
def test_a_used_up_limit_as_an_error_is_a_cut_off(server, predict, provider, fault):
    server.faults = [fault]
    assert predict(provider, 1).decisions == [False]
    limits = [body.get("max_tokens") or body["max_completion_tokens"] for body in server.bodies]
    assert limits == [2056, 4112]
    server.faults = [fault]
    assert predict(provider, retries=0, examples=2).decisions == ["cut off", False, True]


def test_a_cut_off_without_token_counts_may_have_been_billed(server, results):
    server.faults = [status(400, USED_UP)]
    assert results("--llm-rows", 2, "--move-rows", 0)["llm"]["spending"]["unconfirmed_cost"] > 0


@pytest.mark.parametrize(
    "message",
    [
        "max_tokens is too large: 2056. This model supports at most 1024 completion tokens.",
        "max_tokens exceeded the allowed 1024",
    ],
)
def test_an_output_limit_above_the_models_own_is_lowered(server, predict, message):
    server.fault = lambda body: status(400, message) if body["max_tokens"] > 1024 else None
    assert predict("deepseek").scores == SCORES
    assert [body["max_tokens"] for body in server.bodies] == [2056, 1024, 1024, 1024]


def test_a_server_that_knows_only_the_newer_name_of_the_limit(server, predict):
    server.refuses = ("max_tokens",)
    assert predict("server").scores == SCORES
    assert server.bodies[-1]["max_completion_tokens"] == 8


def test_a_server_is_asked_not_to_reason_unless_it_is_given_room(server, predict):
    def think_by_default(body):
        return THOUGHT if "reasoning_effort" not in body and body["max_tokens"] < 200 else None

    server.fault = think_by_default
    assert predict("server").scores == SCORES
    assert server.bodies[-1]["reasoning_effort"] == "none"
    assert predict("server", thinking_tokens=200).scores == SCORES
    assert "reasoning_effort" not in server.bodies[-1]


@pytest.mark.parametrize("message", ["reasoning_effort must be low, medium or high", "Bad request"])
def test_a_server_that_does_not_know_reasoning_effort(server, predict, message):
    server.fault = lambda body: status(400, message) if "reasoning_effort" in body else None
    found = predict("server")
    assert (found.scores, "refuses" in found.err) == (SCORES, False)


@pytest.mark.parametrize(
    "flags",
    [(), ("--calibration-rows", 4), ("--llm-mode", "two-stage"), ("--llm-mode", "unified")],
)
def test_a_run_whose_every_reply_is_cut_off_fails_with_the_remedy(server, cli, command, flags):
    server.fault = lambda body: THOUGHT if body["max_tokens"] < 4000 else None
    arguments = command("--base-url", f"{server.url}/server", "--llm-rows", 3, *flags, name="qwen")
    code, _, err = cli(*arguments)
    assert (code, "--thinking-tokens" in err) == (2, True)
    code, out, err = cli(*arguments, "--thinking-tokens", 4096)
    assert (code, "Unanswered" in out) == (0, False)


def test_cut_off_replies_are_an_error_everywhere_and_are_not_stored(server, fit, model, people):
    estimator, rows = fit("server"), people[1].head(6)
    server.fault = lambda _: THOUGHT
    for call in (
        lambda: fit("server", calibration_rows=4),
        lambda: estimator.predict(rows),
        lambda: respond(estimator, rows, behavior=SimulatedMoves(model("server"))),
    ):
        with pytest.raises(GlimError, match=r"Every reply was cut off.*thinking_tokens"):
            call()
    server.fault = lambda _: None
    assert len(estimator.predict(rows)) == 6


@pytest.mark.parametrize(
    ("text", "decision"),
    [
        ("<think>no, well</think>\nyes", True),
        ("no, well</think>\nyes", True),
        ("[THINK]yes?[/THINK]no", False),
        ("<think>yes", "empty"),
    ],
)
def test_reasoning_in_the_text_is_not_the_answer(server, predict, text, decision):
    server.fault = lambda _: {"text": text}
    # The server's log-odds belong to the first yes or no, which is in the reasoning.
    found = predict(rows=1)
    assert (found.decisions, found.scores[0] != -1.5) == ([decision], True)


def test_the_score_is_that_of_the_answer_and_not_of_the_reasoning(server, predict):
    def token(text, no, yes):
        top = [{"token": "no", "logprob": no}, {"token": "yes", "logprob": yes}]
        return {"token": text, "logprob": max(no, yes), "top_logprobs": top}

    tokens = [token("no", -0.1, -5), token("</think>", -9, -9), token("yes", -3, -1)]
    server.faults = [{"text": "no</think>yes", "choice": {"logprobs": {"content": tokens}}}]
    assert predict(rows=1).scores == [2]


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize(
    ("provider", "fault"),
    [
        ("anthropic", {"ending": "schema_enforcement_failed"}),
        ("anthropic", {"ending": "pause_turn"}),
        ("openrouter", {"choice": {"native_finish_reason": "schema_enforcement_failed"}}),
        ("deepseek", status(400, "json_validate_failed")),
    ],
)
def test_a_discarded_reply_is_neither_used_nor_stored(server, predict, provider, fault, batch):
    server.fault = lambda _: fault
    assert predict(provider, batch=batch).decisions == ["discarded"] * 3
    server.fault = lambda _: None
    assert predict(provider, batch=batch).decisions == DECISIONS


def test_a_run_that_the_cost_limit_stops_at_once_still_reports(results):
    study = results("--max-cost", 0, "--llm-rows", 3)["llm"]
    assert study["stopped"] == "cost limit reached"
    assert len(study["results"]["aware"]["unanswered"]) == 3


def test_a_control_that_is_always_cut_off_does_not_end_the_run(server, results):
    server.fault = lambda body: THOUGHT if len(body["messages"]) == 2 else None
    found = results("--llm-rows", 3, "--calibration-rows", 4, "--move-rows", 0)["llm"]["results"]
    assert [len(found[name]["unanswered"]) for name in ("aware", "no_examples")] == [0, 3]
