import asyncio
import json
import random
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

import mmintent
from mmintent import UserError
from mmintent.language.text import text_key
from mmintent.llm.pace import FIRST_LIMIT, Pace
from mmintent.store.corpus import open_corpus
from mmintent.synthetic import job
from tests.chat_server import ChatServer, completion, error, intent_of, shown_examples
from tests.sources import read_lines, write_table


@pytest.fixture
def intents():
    path = Path("shop.yaml")
    path.write_bytes(b"intents:\n  no:\n    examples: [nope]\n  refund: Wants money back.\n")
    return path


def assert_exact(path, intents, n):
    rows = read_lines(path)
    assert sorted(Counter(row["label"] for row in rows).values()) == [n] * intents
    assert len({text_key(row["text"]) for row in rows}) == len(rows)
    return rows


def test_the_main_job_on_real_mintrec(shared, server, cli, home):
    cli("prepare", "mintrec", "--source", shared / "mintrec")
    cli("augment", "--intents", "mintrec", "--n", 1250)
    assert_exact(home / "utterances" / "mintrec.jsonl", 20, 1250)
    assert len(server.requests) == 1000
    corpus, shown = open_corpus("mintrec"), shown_examples(server)
    assert len(shown) > 1000 and shown <= set(corpus.column("text", "train"))
    assert not set(map(text_key, shown)) & corpus.held_out_keys
    first = server.requests[0]
    assert first["messages"][-1]["content"].count('\n"') == 20
    assert (first["model"], first["reasoning_effort"]) == ("gpt-6-luna", "none")
    assert not {"n", "stop", "temperature", "max_tokens"} & first.keys()


@pytest.mark.parametrize(("name", "count"), [("mintrec", 20), ("mintrec2", 30), ("meld-da", 12)])
def test_a_built_in_set_works_unprepared_and_matches_its_corpus(server, cli, name, count):
    from mmintent.corpora.readers import meld_da, mintrec, mintrec2

    assert (
        "bundled, model-written"
        in cli("augment", "--intents", name, "--n", 3, "--out", "u.jsonl").stderr
    )
    labels = {"mintrec": mintrec, "mintrec2": mintrec2, "meld-da": meld_da}[name].LABELS
    assert {row["label"] for row in assert_exact("u.jsonl", count, 3)} == set(labels.names) - {
        "UNK"
    }


def test_no_key_is_explained(cli):
    message = cli("augment", "--intents", "mintrec", "--n", 1, fails=True).stderr
    assert "export OPENAI_API_KEY" in message and "--local" in message


def test_a_dry_run_sends_and_writes_nothing(server, intents, cli, home):
    printed = cli("augment", "--intents", intents, "--n", 1250, "--dry-run").stdout
    assert "Wants money back." in printed and "112 requests" in printed and "about $0.02" in printed
    assert not server.requests and not home.exists()


def test_the_papers_prompt_is_fixed_and_the_default_varies(server):
    mmintent.prepare("sample")
    for style, prompts in (("paper", 6), ("varied", 24)):
        server.requests.clear()
        mmintent.augment("sample", 100, style=style)
        assert len({json.dumps(request["messages"]) for request in server.requests}) == prompts


def test_a_corpus_needs_no_descriptions_and_its_text_stays_text(server):
    rows = [[f'{{0}} $intent ${{x}} "{n}"', ["a $count", "b"][n % 2]] for n in range(20)]
    mmintent.prepare("own", write_table("t.csv", ["text", "label"], rows))
    done = mmintent.augment("own", 2, n_for={"B": 30})
    assert Counter(row["label"] for row in read_lines(done.out)) == {"a $count": 2, "b": 30}
    assert shown_examples(server) == set(open_corpus("own").column("text", "train"))


def test_a_low_resource_job_shows_only_its_own_rows(server, encoder):
    mmintent.prepare("sample")
    mmintent.augment("sample", 5, fraction=0.1)
    assert len(shown_examples(server)) == 12
    settings = {"text.encoder": encoder, "train.epochs": 1, "train.fraction": 0.1}
    counts = mmintent.train("sdif-da/sample", settings | {"modalities": "text"}).manifest.counts
    assert (counts["train"], counts["assist"], counts["assist_unseen_demonstrations"]) == (
        12,
        30,
        0,
    )


def test_raising_n_tops_up_and_other_settings_start_afresh(server, intents):
    first = read_lines(mmintent.augment(intents, 50).out)
    done = mmintent.augment(intents, 75)
    more = assert_exact(done.out, 2, 75)
    assert all(row in more for row in first) and len(server.requests) == done.usage.replies == 6
    assert done.usage.cost == pytest.approx(6 * (400 * 0.1 + 300 * 0.5) / 1e6)
    sent = {e["id"]: e["request"]["messages"] for e in read_lines(done.journal) if e["request"]}
    assert sent[more[0]["prompt"].split(":")[-1]] in [r["messages"] for r in server.requests]

    other = read_lines(mmintent.augment(intents, 75, model="other").out)
    assert {row["model"] for row in other} == {"other"} and len(server.requests) == 12
    assert [read_lines(path) for path in done.out.parent.glob("*.earlier-*.jsonl")] == [more]


def test_faults_of_every_kind_and_a_kill_leave_an_exact_clean_result(server, intents, home):
    chance, repeated, kinds = random.Random(0), server.utterances(), Counter()

    def respond(request):
        texts = server.utterances()
        whole = json.dumps({"utterances": texts})
        faults = {
            "429": error(429, "rate_limit_exceeded", **{"Retry-After": "0"}),
            "500": error(500, "server_error"),
            "page": (200, "<html>Bad gateway</html>"),
            "error in 200": error(200, "server_error"),
            "broken JSON": (200, b'{"choices": ['),
            "hang": None,
            "cut": completion(whole[: whole.index(texts[9]) + 3], "length"),
            "empty": completion(None, usage=False),
            "refusal": completion(None, refusal="No."),
            "spoken refusal": completion("I'm sorry, but I can't help with that."),
            "filtered": completion("", "content_filter"),
            "repeat": completion(json.dumps({"utterances": repeated})),
            "list": completion("Here:\n" + "\n".join(f'{n}. "{t}"' for n, t in enumerate(texts))),
        }
        kind = chance.choice([*faults, *["good"] * 20])
        kinds[kind] += 1
        return faults.get(kind, completion(whole))

    server.respond, server.latency = respond, 0.05
    command = [sys.executable, "-m", "mmintent", "augment", "--intents", intents, "--n", "1500"]
    command += ["--timeout", "2", "--concurrency", "8"]
    with subprocess.Popen(command) as process:
        while server.answered < 50:
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    out, (journal,) = home / "utterances" / "shop.jsonl", home.glob("utterances/jobs/*.jsonl")
    assert not out.exists()
    with journal.open("ab") as file:
        file.write(b'{"id":"half a li')
    subprocess.run(command, check=True)
    assert len(kinds) == 14
    assert all(re.fullmatch(r"[a-z]{4}( [a-z]{4})+", r["text"]) for r in assert_exact(out, 2, 1500))
    paid = server.answered - kinds["page"] - kinds["error in 200"] - kinds["broken JSON"]
    stored = sum(entry["reply"] is not None for entry in read_lines(journal))
    # Only those in flight at the kill were paid for in vain.
    assert paid - stored <= 8


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (error(401, "invalid_api_key", "Wrong key: secret-test-key"), "Check OPENAI_API_KEY"),
        (error(404, "model_not_found"), "Check --model"),
        (error(400, "model_not_found"), "Check --model"),
        (error(429, "insufficient_quota"), "out of credit"),
        (error(429, "credit_balance_exhausted"), "out of credit"),
        (error(400, "billing_not_active"), "out of credit"),
        (error(200, "project_spend_limit_exceeded"), "out of credit"),
        (error(429, "rate_limit_exceeded", **{"Retry-After": "3600"}), "a wait of 3600 s"),
    ],
)
def test_a_hopeless_error_is_not_tried_again(server, intents, home, response, message):
    server.respond = lambda request: response
    with pytest.raises(UserError, match=message) as raised:
        mmintent.augment(intents, 1250, concurrency=4)
    assert len(server.requests) == 4
    written = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert "secret-test-key" not in str(raised.value) + written.decode()


def test_a_server_that_is_gone_stops_the_job(intents):
    with ChatServer() as gone:
        url = gone.url.replace("//", "//me:password@")
    with pytest.raises(UserError, match=f"^{gone.url} cannot be reached"):
        mmintent.augment(intents, 5, base_url=url)


@pytest.mark.parametrize("says_which", [True, False])
def test_parameters_that_a_server_rejects_are_given_up(server, intents, says_which):
    def respond(request):
        for name in ("reasoning_effort", "response_format", "max_completion_tokens"):
            if name in request:
                return error(400, "bad_request", f"Unsupported: {name}" if says_which else "no")
        return server.fresh(request)

    server.respond = respond
    assert_exact(mmintent.augment(intents, 100).out, 2, 100)
    assert server.requests[-1].keys() == {"model", "messages", "max_tokens"}


def test_an_unlisted_model_is_asked_to_sample_unless_it_objects(server, intents):
    refusal = error(400, "unsupported_parameter", "Unsupported: temperature")
    server.respond = lambda request: refusal if "temperature" in request else server.fresh(request)
    mmintent.augment(intents, 1, model="unlisted", concurrency=1)
    assert [request.get("temperature") for request in server.requests] == [1.0, None, None]


def test_an_intent_with_nothing_new_stops_and_the_rest_finish(server, intents, home):
    same = completion("1. one\n2. two")
    server.respond = lambda request: same if intent_of(request) == "no" else server.fresh(request)
    with pytest.raises(UserError, match=r"fell short:\n  no: 2 of 500 \(its last 15 replies"):
        mmintent.augment(intents, 500)
    assert sum(intent_of(request) == "no" for request in server.requests) <= job.PATIENCE + 5
    folder = home / "utterances"
    assert [path.name for path in folder.glob("*.jsonl")] == ["shop.partial.jsonl"]
    server.respond = server.fresh
    mmintent.augment(intents, 500)
    assert [path.name for path in folder.glob("*.jsonl")] == ["shop.jsonl"]


def test_the_cost_limit_holds_with_requests_in_flight_and_across_runs(server, intents):
    server.latency, each = 0.05, (400 * 0.1 + 300 * 0.5) / 1e6
    for _ in range(2):
        with pytest.raises(UserError, match=r"--max-cost 0\.004"):
            mmintent.augment(intents, 1250, max_cost=0.004)
        assert 0.003 < len(server.requests) * each <= 0.004
    with pytest.raises(UserError, match="--price"):
        mmintent.augment(intents, 5, model="unknown", max_cost=1)


def test_concurrency_settles_at_what_the_server_takes(intents):
    with ChatServer(slots=4, latency=0.1, queues=False) as narrow:
        assert_exact(mmintent.augment(intents, 1000, base_url=narrow.url).out, 2, 1000)
    assert narrow.answered == 80
    assert len(narrow.requests) < 80 + FIRST_LIMIT + 20


def test_pace_waits_as_told_and_backs_off_from_a_queue():
    pace = Pace(most=256, timeout=120, now=0)
    pace.on_failure(sent=0, now=1, accepted=10, retry_after=5)
    assert (
        not pace.may_send(0, now=5.9) and pace.may_send(9, now=6) and not pace.may_send(10, now=6)
    )
    pace = Pace(most=256, timeout=120, now=0)
    for second in range(1, 100):
        pace.on_reply(sent=max(0, second - 32), now=second)
    assert pace.limit < 16
    assert not pace.is_overdue(sent=0, now=100) and pace.is_overdue(sent=0, now=200)


def test_it_runs_inside_an_event_loop_as_in_a_notebook(server, intents):
    async def cell():
        return mmintent.augment(intents, 5)

    assert_exact(asyncio.run(cell()).out, 2, 5)


@pytest.mark.parametrize(
    "content",
    [
        "a: {description: First., examples: [yes, '007']}\nb: Second.",
        "intents:\n- name: a\n  Description: First.\n"
        "  examples: |\n    yes\n    007\n- {name: b, description: Second.}",
    ],
)
def test_intent_files_in_other_shapes(tmp_path, content):
    (tmp_path / "i.yaml").write_text(content, encoding="utf-8")
    first, second = mmintent.augment("i.yaml", 1, dry_run=True).prompts
    assert all(
        part in first.messages[-1]["content"] for part in ("First.", '"yes"', '"007"', "b: Second.")
    )
    assert second.label == "b"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: {exampels: [x]}", "Did you mean examples"),
        ("a: x\nA: y", "given twice"),
        ("a:\nb: x", "intent a: give a description"),
        ("a:\n  examples:\n  - note: this", "in quotes"),
        ("a: {description: x, confusable: [c]}", "c is no intent"),
    ],
)
def test_a_bad_intent_file_is_explained(tmp_path, content, message):
    (tmp_path / "i.yaml").write_text(content, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        mmintent.augment("i.yaml", 1, dry_run=True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rotat: true", "Did you mean rotate"),
        ("demonstrations: -1", "demonstrations"),
        ("attributes: {mood: []}", "length >= 1"),
    ],
)
def test_a_bad_style_file_is_explained(tmp_path, line, message):
    content = f"priming: []\nrequest: [$intent]\nformats: {{}}\n{line}"
    (tmp_path / "s.yaml").write_text(content, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        mmintent.augment("sample", 1, style="s.yaml", dry_run=True)


def test_a_real_local_model_writes_exactly_n(intents):
    done = mmintent.augment(intents, 4, local=True, model="HuggingFaceTB/SmolLM2-135M-Instruct")
    assert_exact(done.out, 2, 4)
    assert done.usage.cost == 0
