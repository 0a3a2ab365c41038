"""MIntRec 2.0: 1,245 dialogues from three sitcoms, under 30 intents and out of scope."""

from dataclasses import replace
from pathlib import Path

from mmintent.corpora import dialogues
from mmintent.corpora.download_folder import Download, Tables, choose
from mmintent.corpora.source import Credit, FeatureFile, Source
from mmintent.language.text import name_key
from mmintent.runtime.console import notice
from mmintent.schema import Labels

IN_SCOPE = (
    *("Acknowledge", "Advise", "Agree", "Apologise", "Arrange", "Ask for help"),
    *("Asking for opinions", "Care", "Comfort", "Complain", "Confirm", "Criticize", "Doubt"),
    *("Emphasize", "Explain", "Flaunt", "Greet", "Inform", "Introduce", "Invite", "Joke", "Leave"),
    *("Oppose", "Plan", "Praise", "Prevent", "Refuse", "Taunt", "Thank", "Warn"),
)
LABELS = Labels((*IN_SCOPE, "UNK"), out_of_scope="UNK")
SIZES = (9989, 1821, 3230)
IN_SCOPE_SIZES = (6165, 1106, 2033)
CREDIT = Credit(
    "MIntRec 2.0",
    licence="CC BY-NC-SA 4.0",
    citation="Zhang et al. (2024), MIntRec2.0: A Large-scale Benchmark Dataset for Multimodal "
    "Intent Recognition and Out-of-scope Detection in Conversations",
    media="clips and features are linked from https://github.com/thuiar/MIntRec2.0",
)


def read(source: Path) -> Source:
    download = Download(source)
    found = download.tables(dialogues.LAYOUTS, LABELS)
    scopes = [{name_key(row.label) == "unk" for row in tables.rows} for tables in found]
    total, inside, outside = (
        [tables for tables, scope in zip(found, scopes, strict=True) if scope == kind]
        for kind in ({False, True}, {False}, {True})
    )
    labels = LABELS
    if total or not inside:
        tables = choose(total or outside, SIZES)
    elif outside:
        rest = tuple(whole - part for whole, part in zip(SIZES, IN_SCOPE_SIZES, strict=True))
        first, second = choose(inside, IN_SCOPE_SIZES), choose(outside, rest)
        tables = Tables(first.folder, first.files + second.files, first.rows + second.rows)
    else:
        notice("This copy has no out-of-scope rows, so the corpus has 30 labels and no UNK.")
        tables, labels = choose(inside, IN_SCOPE_SIZES), Labels(IN_SCOPE)
    tables.rows.sort(key=lambda row: (int(row.dialogue_id or 0), row.turn or 0))
    # MELD names its clips the same way, in folders that end in `splits...`.
    clips = rf"/(?![^/]*_splits)[^/]*/dia(\d+)_utt(\d+)|/MIntRec2(?:\.0)?_{dialogues.KEY}"
    download.attach_clips(tables, clips, dialogues.ID_FORM)
    features = [
        _with_both_scopes(file, download, found)
        for file in dialogues.feature_files(download, tables)
    ]
    return Source(tables.rows, labels, tables.files, features, credit=CREDIT)


def _with_both_scopes(file: FeatureFile, download: Download, found: list[Tables]) -> FeatureFile:
    """The publishers ship each pickle twice: under `in-scope/`, and under `out-of-scope/`.

    MELD's pickles have the same names and keys, so one that lies anywhere else is not taken.
    """

    def is_part(path: Path) -> bool:
        folders = {name_key(name) for name in path.relative_to(download.root).parts}
        beside_tables = (path.is_relative_to(t.folder) for t in found if t.folder != download.root)
        return bool(folders & {"inscope", "outofscope"}) or any(beside_tables)

    namesakes = download.named([file.path.stem.lower()], [".pkl"])
    return replace(file, other_parts=tuple(p for p in namesakes if p != file.path and is_part(p)))


READERS = {"mintrec2": read}
