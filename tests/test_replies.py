"""Models that think, and servers that differ, through the real SDK."""

import json
from pathlib import Path

import pytest

import mmintent
from mmintent import UserError
from mmintent.store.journal import Reply
from mmintent.synthetic.replies import read_utterances
from tests.chat_server import completion, error, intent_of
from tests.sources import read_lines

ANSWER = ["give it back", "I need to be repaid", "refund me"]
AS_JSON = json.dumps({"utterances": ANSWER})
AS_LIST = "\n".join(f"{n}. {text}" for n, text in enumerate(ANSWER, 1))
NOTES = "Okay, the user wants 25 lines.\n1. Vary the openings\n2. Keep them short\n3. No copies\n"
SHAPE = 'The reply must look like {"utterances": ["...", "..."]}, or {"utterances": ["a", "b"]}.\n'


@pytest.fixture
def intents():
    Path("shop.yaml").write_text("refund: Wants money back.\nrepair: Wants a mend.", "utf-8")
    return "shop.yaml"


@pytest.mark.parametrize("answer", [AS_JSON, AS_LIST, "\n".join(ANSWER)])
@pytest.mark.parametrize(
    "form",
    [
        "<think>{notes}</think>{answer}",
        "{notes}</think>\n\n{answer}",
        "[THINK]{notes}[/THINK]{answer}",
        "<|channel|>analysis<|message|>{notes}<|end|><|channel|>final<|message|>{answer}",
    ],
)
def test_thinking_is_left_out(form, answer):
    content = form.format(notes=NOTES + SHAPE, answer=answer)
    assert read_utterances(Reply(content, "stop", 0, 0)) == ANSWER


@pytest.mark.parametrize(
    "content",
    [
        SHAPE + AS_JSON,
        f"{AS_JSON}\n{SHAPE}",
        f"{NOTES}{SHAPE}Now I should answer.\n{AS_LIST}",
        'Draft: {"utterances": ["x", "y", "z", "w"]}\nBetter:\n' + AS_JSON,
        AS_JSON.replace('"]}', '",\n],}'),
    ],
)
def test_the_answer_is_found_among_untagged_notes_and_with_a_trailing_comma(content):
    assert read_utterances(Reply(content, "stop", 0, 0)) == ANSWER


@pytest.mark.parametrize(
    "notes",
    [
        f"{NOTES}4. Mind the",
        f"<think>{AS_LIST}\n4. and",
        f'{NOTES}Draft: {{"utterances": ["one", "two", "three", "fo',
        "They want varied lines\nSome short\nSome polite\nSome ang",
        "1. **Analyse the request:** 25 lines\n2. **Draft:** vary them\n3. Che",
        "1. Vary them\n2. Keep it short\nThat should do. Now the lines themselves\nFirst one",
    ],
)
def test_notes_that_were_cut_before_the_answer_give_no_rows(notes):
    assert read_utterances(Reply(notes, "length", 0, 0)) == []
    assert read_utterances(Reply("", "stop", 0, 0, reasoning=notes)) == []


@pytest.mark.parametrize("form", ["reasoning_content", "reasoning", "parts", "beside notes"])
def test_the_answer_is_read_wherever_the_server_puts_it(server, intents, form):
    def respond(request):
        answer = json.dumps({"utterances": server.utterances()})
        thinking = {"type": "thinking", "thinking": [{"type": "text", "text": AS_JSON}]}
        parts = [thinking, *({"type": "text", "text": text} for text in (answer[:9], answer[9:]))]
        return {
            "parts": completion(parts),
            "beside notes": completion(answer, reasoning_content=AS_JSON),
        }.get(form, completion(None, **{form: NOTES + answer}))

    server.respond = respond
    rows = read_lines(mmintent.augment(intents, 25).out)
    assert (len(rows), len(server.requests)) == (50, 2)
    assert not {row["text"] for row in rows} & set(ANSWER)


def thinking_for(server, tokens):
    def respond(request):
        limit = request.get("max_tokens") or request["max_completion_tokens"]
        status, body = completion(NOTES, "length") if limit < tokens else server.fresh(request)
        body["usage"] |= {"completion_tokens": min(limit, tokens)}
        return status, body

    return respond


def test_the_token_limit_grows_until_the_answer_fits_and_stays_so(server, intents):
    server.respond = thinking_for(server, 6000)
    done = mmintent.augment(intents, 250, model="thinker")
    assert len(read_lines(done.out)) == 500
    assert done.empty_replies["cut before the answer"] == len(server.requests) - 20 <= 5
    server.requests.clear()
    mmintent.augment(intents, 275, model="thinker")
    assert [request["max_tokens"] for request in server.requests] == [19_200] * 2


def test_the_limit_grows_only_within_the_budget(server, intents):
    server.respond = thinking_for(server, 6000)
    with pytest.raises(UserError, match=r"--max-cost 0\.01"):
        mmintent.augment(intents, 250, model="thinker", price=(0, 1), max_cost=0.01)
    assert sum(request["max_tokens"] for request in server.requests) <= 10_000


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (completion("", "length"), "uses all 32,000 tokens.*--param reasoning_effort=low"),
        (completion("What a nice idea."), "hold no list of utterances. Read them in .*jsonl"),
    ],
)
def test_when_nothing_comes_the_cause_is_named_after_a_few_replies(
    server, intents, response, message
):
    server.respond = lambda request: response
    with pytest.raises(UserError, match=message):
        mmintent.augment(intents, 1250, model="unlisted")
    assert len(server.requests) <= 14


def test_thinking_that_only_the_total_counts_is_paid_for_within_the_limit(server, intents):
    def respond(request):
        status, body = server.fresh(request)
        body["usage"]["total_tokens"] += 5000
        return status, body

    server.respond, server.latency = respond, 0.05
    each = (400 * 0.1 + 5300 * 0.5) / 1e6
    with pytest.raises(UserError, match="--max-cost") as raised:
        mmintent.augment(intents, 1250, max_cost=0.03)
    assert 0.02 < len(server.requests) * each <= 0.03
    assert f"${len(server.requests) * each:.4f}" in str(raised.value)


def test_the_users_parameters_are_sent_kept_and_part_of_the_job(server, intents, cli):
    words = ["augment", "--intents", intents, "--n", 1]
    cli(*words)
    given = ["reasoning_effort=low", "max_tokens=99", "response_format=null", 'extra={"top_k": 5}']
    cli(*words, *(f"--param={pair}" for pair in given))
    sent = {k: v for k, v in server.requests[-1].items() if k not in ("model", "messages")}
    assert sent == {"reasoning_effort": "low", "max_tokens": 99, "extra": {"top_k": 5}}

    server.respond = lambda request: error(400, "bad_request", "Unknown parameter: top_q")
    assert "top_q" in cli(*words, "--param", "top_q=1", fails=True).stderr
    assert "cannot set stream" in cli(*words, "--param", "stream=true", fails=True).stderr


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_a_base_url_can_carry_a_query(server, intents, ending):
    mmintent.augment(intents, 1, base_url=f"{server.url}{ending}?api-version=2025-04-01")
    assert set(server.paths) == {"/v1/chat/completions?api-version=2025-04-01"}


def test_a_moderated_prompt_does_not_stop_the_job_but_a_forbidden_key_does(server, intents):
    flagged = error(403, 403, "This model requires moderation. Your input was flagged.")
    server.respond = lambda request: flagged if len(server.requests) == 1 else server.fresh(request)
    assert mmintent.augment(intents, 25, concurrency=1).empty_replies == {"refused": 1}
    server.respond = lambda r: flagged if intent_of(r) == "refund" else server.fresh(r)
    with pytest.raises(
        UserError, match=r"(?s)refuses these prompts.*refund: 25 of 50 .*15 refused"
    ):
        mmintent.augment(intents, 50)
    server.respond = lambda request: error(403, "forbidden")
    with pytest.raises(UserError, match="Check OPENAI_API_KEY"):
        mmintent.augment(intents, 50)
