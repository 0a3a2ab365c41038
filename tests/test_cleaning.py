import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mmintent
from mmintent import UserError
from mmintent.language.text import clean_text, text_key
from mmintent.store.journal import Reply
from mmintent.synthetic.cleaning import Pool
from mmintent.synthetic.replies import read_utterances
from tests.sources import read_lines, write_table


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ('12. "Hold on."', "Hold on."),
        ("- **“Hold on”**", "Hold on"),
        ('Utterance 3: "Hold on",', "Hold on"),
        ("'I won't'", "I won't"),
        ('"Hold on', "Hold on"),
        ("3.5 stars at best", "3.5 stars at best"),
        ("10:30 works", "10:30 works"),
        ("-5 outside", "-5 outside"),
        ('"Stop," he said, "now."', '"Stop," he said, "now."'),
        ("'cause it's late", "'cause it's late"),
    ],
)
def test_markers_and_quotes_go_and_speech_stays(raw, clean):
    assert read_utterances(Reply(f"{raw}\n" * 3, "stop", 0, 0))[0] == clean


@pytest.mark.parametrize(
    ("content", "finish", "expected"),
    [
        ('Sure!\n```json\n{"utterances": ["a", 1, "b"]}\n```\nEnjoy!', "stop", ["a", "b"]),
        ('<think>{"x": ["no"]}</think>[{"text": "a"}, "b"]', "stop", ["a", "b"]),
        ('{"lines": ["a", "b", "cut of', "length", ["a", "b"]),
        ("Here you go\n1. a\n2) b\nHope that helps", "stop", ["a", "b"]),
        ("1. a\n2. b\n3. cut of", "length", ["a", "b"]),
        ("Of course\n\na\nb\nc\n\nAnything else?", "stop", ["a", "b", "c"]),
        ("Sure, here they are!\na\nb\nLet me know if you need more", "stop", ["a", "b"]),
        ("I'm sorry, but I can't help with that.", "stop", []),
        ("I cannot assist with this request.\nIt may hurt.\nTry another.", "stop", []),
        ("<html>\n<body>\nBad gateway\n</body>", "stop", []),
        ('{"error": "no"}', "stop", []),
        ("", "stop", []),
    ],
)
def test_reading_a_reply(content, finish, expected):
    assert read_utterances(Reply(content, finish, 0, 0)) == expected


@given(st.lists(st.text(st.characters(codec="utf-8")), min_size=1, max_size=6), st.data())
def test_json_cut_anywhere_gives_only_whole_items(middles, data):
    texts = [clean_text(f'say "{middle}" now') for middle in middles]
    whole = json.dumps({"utterances": texts})
    assert read_utterances(Reply(whole, "stop", 0, 0)) == texts
    found = read_utterances(Reply(whole[: data.draw(st.integers(0, len(whole)))], "length", 0, 0))
    assert found == texts[: len(found)]


def test_each_dropped_row_is_counted_under_its_reason():
    pool = Pool(frozenset({text_key("Held out!")}), [("a real one", "a")])
    kept = [
        "I want to move my meeting to Friday",
        "I want to move my meeting to Monday",
        "I never want to move my meeting to Friday",
        "Let me know if you need anything",
    ]
    dropped = [
        *("i want to move my meeting to friday!", "Oh I really want to move my meeting to Friday"),
        *("I want to move my team meeting to Monday", "held out", "A real one.", "...", "x" * 501),
        *("Here are 25 utterances for you", "Some more utterances:", "both"),
    ]
    for text in (*kept, *dropped):
        pool.add(text, "a", {})
    for label in "ba":
        pool.add("Both", label, {})
    assert [row.text for rows in pool.kept.values() for row in rows.values()] == kept
    assert pool.dropped == {
        "duplicate": 1,
        "near duplicate": 2,
        "copy of a validation or test text": 1,
        "copy of a real example": 1,
        "empty": 1,
        "too long": 1,
        "chatter": 2,
        "under two labels": 3,
    }


@given(st.lists(st.tuples(st.text('ab ."1', max_size=6), st.sampled_from("xy")), max_size=30))
def test_every_row_is_kept_or_counted_and_no_text_is_kept_twice(rows):
    pool = Pool(frozenset(), [])
    for text, label in rows:
        pool.add(text, label, {})
    keys = [text_key(row.text) for kept in pool.kept.values() for row in kept.values()]
    assert len(set(keys)) == len(keys) == len(rows) - pool.dropped.total()


def test_filter_cleans_reports_and_can_check_labels(cli):
    mmintent.prepare("sample")
    held_out = mmintent.load("sample")["validation"]["text"][0]
    rows = [
        ["Thanks for the tea", "thank"],
        ["Could you help me with this?", "ASK FOR HELP"],
        ["Could you carry this box for me?", "Greet"],
        [held_out, "Thank"],
        ["Ha", "Joke"],
    ]
    write_table("t.tsv", ["text", "label"], rows)
    arguments = ["filter", "t.tsv", "--corpus", "sample", "--out", "clean.jsonl"]
    report = json.loads(cli(*arguments, "--json").stdout)
    assert report["dropped"] == {
        "copy of a validation or test text": 1,
        "label not in the corpus": 1,
    }
    assert [report["intents"][name]["label_agreement"] for name in ("Thank", "Greet")] == [1, 0]
    assert report["intents"]["Thank"]["words"] == 4
    assert "doubtful label" in cli(*arguments, "--check-labels").stdout
    assert read_lines("clean.jsonl") == [
        {"text": "Thanks for the tea", "label": "Thank"},
        {"text": "Could you help me with this?", "label": "Ask for help"},
    ]
    with pytest.raises(UserError, match="would replace the input"):
        mmintent.filter("clean.jsonl", "sample", "clean.jsonl")
