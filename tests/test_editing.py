"""A table is edited and prepared again, and its rows keep their ids, splits and features."""

import random
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import mmintent
from mmintent import UserError
from mmintent.schema import SPLITS
from mmintent.store.corpus import open_corpus
from tests.media import tone, write_clip
from tests.own_rows import by_text, frames_by_text, made_up_rows, made_up_text, prepare
from tests.sources import write_pickle, write_table


@dataclass(eq=False)
class Line:
    """A row as its author knows it, whatever is done to its cells."""

    text: str
    label: str


def edit_at_random(lines, chance):
    """Each line is mended at most once between two preparations, as a typo is."""
    for line in chance.sample(lines, chance.randint(0, 6)):
        at = chance.randrange(len(line.text))
        line.text = f"{line.text[:at]}{chance.choice(['x', 'yx'])}{line.text[at + 1 :]}"
    for line in chance.sample(lines, chance.randint(0, 6)):
        line.label = chance.choice("abc")
    for line in chance.sample(lines, chance.randint(0, 6)):
        lines.remove(line)
    for _ in range(chance.randint(0, 6)):
        lines.insert(chance.randrange(len(lines)), Line(made_up_text(chance), chance.choice("abc")))
    order = chance.choice([None, lambda line: line.text, lambda _: chance.random()])
    if order:
        lines.sort(key=order)


@pytest.mark.parametrize("seed", range(8))
def test_random_edits_keep_ids_splits_and_features_and_no_learned_row_is_scored(seed, quick):
    chance = random.Random(f"edits {seed}")
    lines = [Line(*row) for row in made_up_rows(90, seed)]
    frames = {str(n + 1): np.full((2, 4), n, np.float32) for n in range(len(lines))}
    write_pickle(Path("audio_feats.pkl"), frames)

    def prepare_lines(**options):
        prepare([[line.text, line.label] for line in lines], **options)
        places, features = by_text(options.get("name", "own")), frames_by_text("audio")
        return {line: (*places[line.text], features.get(line.text)) for line in lines}

    known = prepare_lines()
    learned = {line for line, (_, split, _) in known.items() if split != "test"}
    run = mmintent.train("text/own", quick | {"train.epochs": 1})
    for _ in range(4):
        edit_at_random(lines, chance)
        now = prepare_lines()
        assert {line: known.get(line, now[line]) for line in lines} == now
        assert all(now[line][2] is None for line in lines if line not in known)
        known |= now
        assert len({key for key, _, _ in known.values()}) == len(known)
        assert mmintent.evaluate(run)["left_out"] == {"validation": 0, "test": 0}

    Path("audio_feats.pkl").unlink()
    for name, options in (("other", {"seed": 1}), ("own", {"seed": 2, "resplit": True})):
        tested = {k for k, v in prepare_lines(name=name, **options).items() if v[1] == "test"}
        scores = mmintent.evaluate(run, name)
        assert scores["left_out"]["test"] == len(tested & learned) > 0
        assert scores["rows"]["test"] == len(tested - learned)


def test_a_first_deal_depends_on_neither_order_nor_numbering():
    rows = made_up_rows(120)
    prepare(rows)
    random.Random(0).shuffle(rows)
    prepare(rows, name="shuffled")
    assert by_text("shuffled") == by_text()
    prepare([[n, *row] for n, row in enumerate(rows)], ["id", "text", "label"], "numbered")
    assert all(by_text()[text][1] == split for text, (_, split) in by_text("numbered").items())
    prepare([[text, label.upper() * 2] for text, label in rows], name="relabelled")
    assert by_text("relabelled") == by_text()


def test_sorting_a_table_leaves_the_corpus_as_it_was():
    rows = made_up_rows(60)
    prepare(rows)
    before = open_corpus("own")
    assert prepare(sorted(rows)).changes == {}
    after = open_corpus("own")
    assert (after.manifest.fingerprint, after.splits) == (
        before.manifest.fingerprint,
        before.splits,
    )


def test_prepare_says_what_changed_and_where(cli):
    rows = made_up_rows(60)
    prepare(rows)
    gone, _ = rows.pop(0)
    rows[0][1], rows[1][0] = "a", f"{rows[1][0]}s"
    write_table("t.csv", ["text", "label"], [*rows, ["quite new", "b"]])
    printed = cli("prepare", "own", "--source", "t.csv").stdout
    assert "1 added, 1 removed, 1 relabelled, 1 reworded." in printed
    assert f"removed, t.csv, row 2: '{gone}'" in printed
    assert "relabelled, t.csv, row 2: 'b' -> 'a'" in printed
    assert "added, t.csv, row 61: 'quite new'" in printed


def test_only_resplit_deals_rows_anew():
    rows = made_up_rows(90)
    prepare(rows)
    first = by_text()
    with pytest.raises(UserError, match="add --resplit"):
        prepare(rows, seed=1)
    prepare(rows, seed=1, resplit=True)
    assert by_text() != first
    assert all(by_text()[text][0] == key for text, (key, _) in first.items())
    prepare(rows, seed=0, resplit=True)
    assert by_text() == first


def test_new_rows_fill_the_splits_and_a_copy_joins_its_original():
    rows = made_up_rows(300)
    prepare(rows[:60])
    held_out = next(text for text, (_, split) in by_text().items() if split == "test")
    sizes = prepare([*rows, [f"{held_out.upper()}!", "a"]]).sizes
    assert list(sizes.values()) == pytest.approx([210, 45, 45], abs=2)
    assert by_text()[f"{held_out.upper()}!"][1] == "test"


def test_a_row_that_was_deleted_returns_to_its_place():
    rows = made_up_rows(90)
    prepare(rows)
    first = by_text()
    prepare(rows[30:])
    prepare(made_up_rows(20, seed=1) + rows)
    assert first.items() <= by_text().items()


def test_ids_that_are_numbered_afresh_do_not_move_splits_or_features():
    rows = made_up_rows(60)
    write_pickle(Path("audio_feats.pkl"), {n: np.full((1, 2), n, "f4") for n in range(60)})
    prepare([[n, *row] for n, row in enumerate(rows)], ["id", "text", "label"])
    first, features = by_text(), frames_by_text("audio")
    prepare([[n, *row] for n, row in enumerate(rows[1:])], ["id", "text", "label"])
    assert all(first[text][1] == split for text, (_, split) in by_text().items())
    assert frames_by_text("audio") == {text: features[text] for text, _ in rows[1:]}


def test_a_file_keyed_by_position_is_not_joined_to_rows_that_have_moved():
    rows = made_up_rows(30)
    frames = {n + 1: np.full((1, 2), n, "f4") for n in range(30)}
    prepare(rows)
    write_pickle(Path("audio_feats.pkl"), frames)
    with pytest.raises(UserError, match="30 keys are not 1 to 29"):
        prepare(rows[1:])
    with pytest.raises(UserError, match="rows have moved"):
        prepare(rows[::-1])
    assert prepare(rows).features == {"audio/audio_feats": 30}


def test_extracted_features_follow_their_clips(tiny_encoders):
    header, rows = ["text", "label", "audio"], made_up_rows(21)
    for n, row in enumerate(rows):
        row.append(write_clip(f"clips/{n}.flac", tone(300 + 50 * n, 0.2)))
    prepare(rows, header)
    mmintent.extract("own", audio=tiny_encoders["audio"])
    before = frames_by_text("audio")
    expected = [before[text] for text, _, _ in rows]
    rows[1][0], rows[2][1] = "transcribed anew, in other words", "a"
    rows[3][2], rows[4][2] = rows[4][2], rows[3][2]
    expected[3:5] = expected[4], expected[3]
    shutil.copytree("clips", "moved")
    prepare([[text, label, f"moved/{clip.name}"] for text, label, clip in rows[:0:-1]], header)
    assert [frames_by_text("audio")[text] for text, _, _ in rows[1:]] == expected[1:]


@pytest.mark.parametrize("speakers", [3, 10])
def test_a_speaker_stays_in_one_split_where_there_are_enough(speakers, capsys):
    header, rows = ["text", "label", "audio", "speaker"], made_up_rows(130)
    for n, row in enumerate(rows):
        Path(f"{n}.wav").touch()
        row += [f"{n}.wav", f"s{n // 3 % speakers}"]
    prepare(rows[:100], header)
    prepare(rows, header)
    corpus = open_corpus("own")
    heard = [set(corpus.column("speaker", split)) for split in SPLITS]
    assert (sum(map(len, heard)) == speakers) == (speakers == 10)
    assert ("too few speakers" in capsys.readouterr().err) == (speakers == 3)


def test_a_split_option_is_refused_where_the_table_gives_the_splits():
    rows = [[*row, SPLITS[n // 10]] for n, row in enumerate(made_up_rows(30))]
    for options in ({"resplit": True}, {"seed": 1}):
        with pytest.raises(UserError, match="has no effect"):
            prepare(rows, ["text", "label", "split"], **options)
