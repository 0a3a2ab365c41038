"""The `chat` method, with the real SDK against a loopback server, and with a tiny local model."""

import base64
import io
import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import mmintent
from mmintent import UserError
from mmintent.llm import local_answers, local_model
from mmintent.llm.intent_answers import IntentReader
from mmintent.llm.intent_prompt import IntentPrompt
from mmintent.store.corpus import open_corpus
from mmintent.store.journal import Reply, Request
from tests.chat_server import asked_text, completion, error
from tests.media import write_clip_table
from tests.own_rows import prepare
from tests.reviewing import HEADER, prepare_shop, shop_rows
from tests.sources import write_dialogues, write_table
from tests.tiny_models import save_tiny_chat_model

NAMES = ["card", "card_arrival", "Thank", "C++", "C#"]


def utterance_of(request):
    return json.loads(asked_text(request).rpartition("Utterance: ")[2])


def first_word(request):
    return completion(utterance_of(request).split()[0])


@pytest.fixture
def chat(server, encoder):
    prepare_shop()
    server.respond = first_word
    return {"text.encoder": encoder, "model.demonstrations": 3}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        *((text, "Thank") for text in ("Thank", " thank.\n", "**Thank**", "Intent: Thank")),
        ('{"intent": "Thank"}', "Thank"),
        ("<think>card or not?</think>\nThe intent is Thank.", "Thank"),
        ("Thank\nIt shows gratitude for a card.", "Thank"),
        ('{\n "intent": "\\u0054hank"\n}', "Thank"),
        ("Card arrival", "card_arrival"),
        ("C#", "C#"),
        *(
            (text, None)
            for text in ("", "not Thank", "Thank or card", "Thanks", "C", "<think>Thank")
        ),
    ],
)
def test_only_an_intents_own_name_is_an_answer(content, expected):
    logs = IntentReader(NAMES).log_probabilities(Reply(content, "stop", 1, 1))
    assert (logs is not None and NAMES[logs.argmax()]) == (expected or False)


def test_a_reply_that_was_cut_may_have_begun_a_longer_name():
    assert IntentReader(NAMES).log_probabilities(Reply("card", "length", 1, 1)) is None


def test_scores_follow_the_tokens_of_the_name():
    steps = [
        {"Intent": 1},
        {":": 1},
        {" card": 0.6, " Th": 0.2, " C": 0.1, " Hello": 0.1},
        {"_arr": 0.75, "<|end|>": 0.25},
        {"ival": 0.5, "ow": 0.5},
    ]
    tokens = [[(token, math.log(p)) for token, p in step.items()] for step in steps]
    logs = IntentReader(NAMES).log_probabilities(
        Reply("Intent: card_arrival", "stop", 1, 1, tokens=tokens)
    )
    # " C" begins four of the names.
    assert np.exp(logs) == pytest.approx([0.175, 0.475, 0.2, 0.025, 0.025])


@given(
    st.lists(st.text() | st.sampled_from(['"', "\n", "<|im_end|>", "<video>", "[INST]", "$text"]))
)
def test_an_utterance_stays_one_quoted_line(parts):
    text, prompt = "".join(parts), IntentPrompt.of(NAMES, None, {})
    system, question = prompt.messages(text, [text], [(text, "card")])
    assert system == prompt.messages("")[0]
    assert question["content"].count("\n") == 4
    assert not re.search(r"<[|a-z]|\[INST", question["content"])
    assert json.loads(question["content"].split("\n")[-1].removeprefix("Utterance: ")) == text


def test_every_command_takes_it_and_nothing_is_asked_twice(chat, server, quick, cli, home):
    run = mmintent.train("chat/own", chat, seeds=[0, 2], out="run")
    assert run.metrics["test"]["accuracy"] == pytest.approx(29 / 30) and len(server.requests) == 90
    train = set(open_corpus("own").column("text", "train"))
    for request in server.requests:
        shown = re.findall(r'^(".*") Intent', asked_text(request), re.MULTILINE)
        assert len(shown) == 3 and train.issuperset(map(json.loads, shown))
    assert mmintent.evaluate("run")["seeds"] == run.metrics["seeds"]
    assert mmintent.predict("run", text=run.predictions(0)[0]["text"])[0].label == "red"
    assert len(server.requests) == 90
    assert not any(b"red red" in path.read_bytes() for path in home.glob("answers/*"))

    pile = write_table("pile.csv", ["text"], [["blue one"], ["green two"], ["what now"]])
    student = mmintent.train("text/own", quick | {"assist.data": pile, "assist.teacher": "run"})
    assert len(server.requests) == 96
    cli("report", "run", student.folder, "--out", "r.html")
    assert "| chat | text | gpt-6-luna | 2 |" in Path("r.md").read_text(encoding="utf-8")
    assert "The run itself can be served" in cli("export", "run", "--out", "m", fails=True).stderr

    rows, server.requests = shop_rows(), []
    rows[-1][1] = "blue and new"
    prepare_shop(rows)
    mmintent.train("chat/own", chat)
    assert list(map(utterance_of, server.requests)) == ["blue and new"]


def test_an_answer_that_is_no_intent_is_counted_and_never_guessed(chat, server, cli):
    server.respond = lambda r: completion("Hm.") if utterance_of(r)[0] == "r" else first_word(r)
    run = mmintent.train("chat/own", chat, out="run")
    test, rows = run.metrics["test"], run.predictions(0)
    assert test["unanswered"] == pytest.approx(10 / 30) and test["accuracy"] == pytest.approx(
        19 / 30
    )
    assert {(r["prediction"], r["confidence"]) for r in rows if r["text"][0] == "r"} == {
        (None, None)
    }
    result = cli("predict", "run", "--text", "red", "--text", "blue", "--json", fails=True)
    assert [one["label"] for one in json.loads(result.stdout)] == [None, "blue"]
    assert "none of the intents" in result.stderr
    cli("report", "run", "--out", "r.html")
    assert "unanswered" in Path("r.md").read_text(encoding="utf-8")
    server.respond = lambda request: completion("No idea")
    assert (
        mmintent.train("chat/own", chat | {"model.name": "other"}).metrics["test"]["accuracy"] == 0
    )


def test_token_probabilities_are_used_and_done_without(chat, server):
    def with_probabilities(request):
        status, body = completion("red")
        top = [{"token": t, "logprob": math.log(p)} for t, p in (("red", 0.7), ("bl", 0.2))]
        body["choices"][0]["logprobs"] = {"content": [top[0] | {"top_logprobs": top}]}
        return status, body

    server.respond = with_probabilities
    [answer] = mmintent.predict(run := mmintent.train("chat/own", chat), text="anything")
    ratio = (answer.scores["red"] / answer.scores["blue"]) ** run.finished_seeds()[0]["temperature"]
    assert ratio == pytest.approx(3.5, rel=1e-3)
    assert server.requests[0].items() >= {"logprobs": True, "temperature": 0}.items()
    form = server.requests[0]["response_format"]["json_schema"]["schema"]
    assert form["properties"]["intent"]["enum"] == ["blue", "green", "red"]
    server.respond = lambda r: (
        error(403, "no", "logprobs are not allowed")
        if "logprobs" in r or "top_logprobs" in r
        else first_word(r)
    )
    assert mmintent.train("chat/own", chat | {"model.name": "o"}).metrics["test"]["accuracy"] > 0.9


def test_a_dry_run_sends_nothing_and_a_cost_limit_holds(chat, server, cli):
    command = ["train", "chat/own", *(f"{key}={value}" for key, value in chat.items())]
    assert "45 requests" in cli(*command, "--dry-run").stdout and not server.requests
    # Each reply costs $0.0007.
    command += ["model.price=1,1", "--out", "run"]
    assert "model.max_cost=0.01" in cli(*command, "--max-cost", "0.01", fails=True).stderr
    asked = len(server.requests)
    assert 5 < asked <= 14
    assert f"{45 - asked} requests" in cli(*command, "--dry-run").stdout
    assert (
        "45 replies" in cli(*command, "--max-cost", "0.032").stdout and len(server.requests) == 45
    )
    assert "config.yaml" in cli("predict", "run", "--text", "red", fails=True).stderr
    for arguments, message in [
        (["train", "text/own", "--dry-run"], "are for chat"),
        ([*command[:2], "model.name=other", "--max-cost", "1"], "needs other's price"),
        ([*command[:2], "model.parameters=low"], "is a JSON object"),
        ([*command[:2], "modalities=text,video"], "have no file with video"),
    ]:
        assert message in cli(*arguments, fails=True).stderr


def test_it_goes_on_after_the_server_failed_and_stops_for_endless_thinking(chat, server):
    server.respond = lambda r: (
        first_word(r) if server.answered < 5 else error(429, "insufficient_quota")
    )
    with pytest.raises(UserError, match="out of credit"):
        mmintent.train("chat/own", chat)
    server.respond = first_word
    mmintent.train("chat/own", chat)
    assert server.answered == 45
    server.respond, server.requests = lambda request: completion("<think>hm", "length"), []
    with pytest.raises(UserError, match="most likely on thinking"):
        mmintent.train("chat/own", chat | {"model.name": "thinker"})
    assert len(server.requests) <= 10


def test_a_run_never_chooses_where_the_key_goes(chat, server, monkeypatch):
    run = mmintent.train("chat/own", chat)
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(UserError, match=f"export OPENAI_BASE_URL={server.url}"):
        mmintent.predict(run, text="red")
    assert not any(b"secret" in p.read_bytes() for p in run.folder.rglob("*") if p.is_file())


def test_descriptions_turns_and_out_of_scope_reach_the_prompt(server, encoder, tmp_path):
    write_dialogues(tmp_path / "in", ["Doubt", "Thank", "UNK"])
    mmintent.prepare("mintrec2", tmp_path / "in")
    answers = {"red": "Doubt", "green": "Thank"}
    server.respond = lambda request: completion(answers.get(utterance_of(request), "UNK"))
    run = mmintent.train("chat/mintrec2", {"model.demonstrations": 0, "text.context": 1})
    assert run.metrics["test"]["accuracy"] == run.metrics["test"]["f1_out_of_scope"] == 1
    system = server.requests[0]["messages"][0]["content"]
    assert re.search(r"- Thank: \w", system) and "- UNK: None of" in system
    assert any('first:\n"me: red"\nUtterance: "green"' in asked_text(r) for r in server.requests)


def test_a_train_row_is_not_shown_its_own_label(server, encoder):
    prepare([[*row[:2], row[2].replace("blue", "oos"), row[3]] for row in shop_rows()], HEADER)
    server.respond = first_word
    mmintent.train("chat/own", {"text.encoder": encoder, "train.threshold": "train"})
    assert len(server.requests) == 150
    assert all(asked_text(r).count(json.dumps(utterance_of(r))) == 1 for r in server.requests)


def test_frames_and_sound_are_sent_if_asked_for(server, tmp_path):
    def by_colour(request):
        *parts, _ = request["messages"][-1]["content"]
        sound, *frames = sorted(parts, key=lambda part: part["type"] != "input_audio")
        assert (
            soundfile.info(io.BytesIO(base64.b64decode(sound["input_audio"]["data"]))).duration
            > 0.3
        )
        assert len(frames) == 2
        picture = base64.b64decode(frames[0]["image_url"]["url"].partition(",")[2])
        return completion(
            "high" if Image.open(io.BytesIO(picture)).getpixel((5, 5))[0] > 128 else "low"
        )

    server.respond, table = by_colour, write_clip_table(tmp_path / "in")
    mmintent.prepare("own", table)
    settings = {"modalities": "text,audio,video", "model": {"frames": 2, "demonstrations": 0}}
    run = mmintent.train("chat/own", settings)
    assert run.metrics["test"]["accuracy"] == 1
    Path("bad.mp4").write_bytes(b"no clip")
    good, bad = mmintent.predict(run, [table.parent / "clips/1.mp4", "bad.mp4"], text=["a", "b"])
    assert (good.label, bad.label) == ("high", None) and "cannot be read" in bad.notes[0]
    with pytest.raises(UserError, match="Give it a clip"):
        mmintent.predict(run, text="red")


def test_a_local_model_scores_each_name_by_the_tokens_that_tell_it_apart(chat, server, monkeypatch):
    folder = str(save_tiny_chat_model(Path("chatty")))
    monkeypatch.setattr(local_model, "has_fast_eight_bits", lambda: False)
    monkeypatch.setattr(local_model, "fast_precision", lambda: "no")
    monkeypatch.setattr(local_answers, "WORTH_A_PASS", -math.inf)
    names = ["red", "red one", "red two", "blue"]
    answerer = local_answers.LocalAnswerer(folder, names, "six", sees=False)

    def chance(*words):
        ids = answerer.reader.encode(
            " ".join(["[CLS] five [SEP][CLS] six", *words]), add_special_tokens=False
        )
        logs = answerer.model(torch.tensor([ids])).logits[0].log_softmax(-1)
        return sum(logs[-2 - at, ids[-1 - at]].item() for at in range(len(words)))

    reply = answerer.ask(Request("", "", [{"role": "user", "content": "five"}], 1))
    expected = [chance("red", "[SEP]"), chance("red", "one"), chance("red", "two"), chance("blue")]
    assert IntentReader(names).log_probabilities(reply) == pytest.approx(expected, abs=1e-3)

    run = mmintent.train("chat/own", chat | {"model.local": True, "model.name": folder})
    assert "unanswered" not in run.metrics["test"] and not server.requests
