import csv

import numpy as np
import pytest

import mmintent
from mmintent import UserError
from mmintent.batches.context import earlier_turns
from mmintent.batches.corpus_rows import join_features
from mmintent.config import Config, Text
from mmintent.models.registry import network_names
from mmintent.models.text_encoder import TextEncoder
from mmintent.schema import SPLITS, Row
from mmintent.store.corpus import open_corpus
from tests.sources import write_mintrec, write_table
from tests.tiny_models import SMALL

HEADER = ["id", "text", "label", "split", "dialogue_id", "turn"]


def turn(text, dialogue_id=None, number=None, speaker=None):
    return Row("", "", text, "", None, speaker=speaker, dialogue_id=dialogue_id, turn=number)


@pytest.fixture
def dialogues():
    """An answer's label is told only by the turn before it, which lies in train."""
    generator, rows = np.random.default_rng(0), []
    for dialogue in range(160):
        colour = generator.choice(["red", "blue"])
        split = ("train", "train", "dev", "test")[dialogue % 4]
        rows.append([f"a{dialogue}", "two", colour, split, dialogue, 10])
        rows.append([f"q{dialogue}", colour, colour, "train", dialogue, 9])
    table = write_table("dialogues.csv", HEADER, rows)
    mmintent.prepare("talk", table)
    return table


def test_earlier_turns_stay_in_their_dialogue_and_mark_who_spoke():
    turns = [
        turn("third", "d", 11, "Ann"),
        turn("first", "d", 2, "ann"),
        turn("other", "e", 3, "Bo"),
        turn("second", "d", 9, "Bo"),
        turn("fourth", "d", 12),
        turn("alone"),
        turn("also alone"),
    ]
    unknown = ["them: third", "them: second"]
    expected = [["them: second", "me: first"], [], [], ["them: first"], unknown, [], []]
    assert earlier_turns(turns, 2, marks_speakers=True) == expected
    plain = earlier_turns(turns, 2, marks_speakers=False, opening=["hi", "well"])
    assert plain[:4] == [["second", "first"], ["well", "hi"], ["well", "hi"], ["first", "well"]]


def test_training_reads_no_held_out_turn():
    splits = ["train", "test", "train", "train", "dev", "train", "test", "dev"]
    words = ["one", "two", "three", "four", "five", "six", "seven", "eight"]
    rows = [[at, words[at], "ab"[at > 2], split, "d", at] for at, split in enumerate(splits)]
    mmintent.prepare("talk", write_table("dialogue.csv", HEADER, rows))
    corpus, config = open_corpus("talk"), Config("text", "talk", text=Text(context=2))
    chosen = {split: np.arange(len(corpus.splits[split])) for split in SPLITS}
    found, _ = join_features(corpus, chosen, {}, config, marks_speakers=False)
    assert {split: rows.contexts for split, rows in found.items()} == {
        "train": [[], [], ["three"], []],
        "validation": [["four", "three"], ["seven", "six"]],
        "test": [["one"], ["six", "five"]],
    }


def test_context_gives_way_to_the_utterance(encoder):
    text = TextEncoder.pretrained(Text(str(encoder), max_tokens=8))
    [joined] = text.reader.tokens(["one two three"], [["red", "blue gold"]])
    assert text.tokenizer.decode(joined) == "[CLS] one two three [SEP] red [SEP] blue"


def test_a_cased_encoder_reads_all_capitals_as_lower_case(encoder):
    text = TextEncoder.pretrained(Text(str(encoder)))
    text.tokenizer.backend_tokenizer.normalizer = None
    turns = [turn("RED", "d", 1, "Ann"), turn("ONE TWO", "d", 2, "Ann")]
    _, marked = earlier_turns(turns, 1, marks_speakers=True)
    joined = text.reader.tokens(["ONE TWO", "ONE two"], [["BLUE"], []])
    assert marked == ["me: red"]
    assert text.tokenizer.batch_decode(joined) == [
        "[CLS] one two [SEP] blue [SEP]",
        "[CLS] [UNK] two [SEP]",
    ]


@pytest.mark.parametrize("method", network_names())
def test_every_method_finds_a_label_in_the_turn_before(dialogues, quick, method):
    quick |= {"modalities": "text", "text.context": 1, "train.epochs": 8, "train.lr": 2e-3}
    quick["model"] = SMALL.get(method, {})
    assert mmintent.train(f"{method}/talk", quick).metrics["test"]["accuracy"] == 1


def test_predict_takes_context_from_an_option_or_a_table(dialogues, quick, cli):
    run = mmintent.train("text/talk", quick | {"text.context": 1, "train.epochs": 8})
    assert mmintent.evaluate(run)["test"] == run.metrics["test"]
    answers = {one.source: one for one in mmintent.predict(run, dialogues)}
    for row in run.predictions(0):
        assert answers[row["id"]].scores[row["label"]] == pytest.approx(row["confidence"], abs=1e-4)
    for before, last in (("red", "blue"), ("blue", "red")):
        result = cli("predict", run.folder, "--text", "two", "--context", before, "--context", last)
        assert f"two -> {last}" in result.stdout

    plain = mmintent.train("text/talk", quick)
    assert plain.metrics["test"]["accuracy"] < 0.7
    with pytest.raises(UserError, match="trained without"):
        mmintent.predict(plain, text="two", context="red")


@pytest.mark.parametrize(("learns_from", "is_given"), [("named", "talk"), ("talk", "named")])
def test_turns_reach_a_run_in_the_form_that_it_learned(dialogues, quick, learns_from, is_given):
    _, *rows = csv.reader(dialogues.read_text(encoding="utf-8").splitlines())
    # Texts of their own, since rows that copy a learned one are not scored on another corpus.
    rows = [[key, f"{text} {key}", *rest] for key, text, *rest in rows]
    mmintent.prepare("talk", write_table(dialogues, HEADER, rows))
    named = write_table("named.csv", [*HEADER, "speaker"], [[*row, row[0][0]] for row in rows])
    mmintent.prepare("named", named)
    run = mmintent.train(f"text/{learns_from}", quick | {"text.context": 1, "train.epochs": 1})
    stored = run.predictions(0)[0]
    question = f"{stored['label']} q{stored['id'][1:]}"
    from_table = mmintent.predict(run, {"talk": dialogues, "named": named}[is_given])
    answers = [
        *mmintent.predict(run, text=stored["text"], context=question),
        next(one for one in from_table if one.source == stored["id"]),
    ]
    for answer in answers:
        assert max(answer.scores.values()) == pytest.approx(stored["confidence"], abs=1e-5)
    assert mmintent.evaluate(run, corpus=is_given)["test"] == run.metrics["test"]


def test_context_needs_dialogues(tmp_path, quick):
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in"))
    with pytest.raises(UserError, match="needs dialogues"):
        mmintent.train("text/mintrec", quick | {"text.context": 1})
