"""MELD-DA: MELD's train table under 12 dialogue acts, split again by utterance."""

import re
from contextlib import suppress
from pathlib import Path

from mmintent.corpora import dialogues
from mmintent.corpora.download_folder import Download, NoTables, Tables, choose
from mmintent.corpora.source import Credit, Source
from mmintent.files import downloads
from mmintent.files.tables import SUFFIXES, read_table
from mmintent.runtime.console import notice
from mmintent.schema import Labels

CODES = {
    "g": "Greeting",
    "q": "Question",
    "ans": "Answer",
    "o": "Statement Opinion",
    "s": "Statement Non Opinion",
    "ap": "Apology",
    "c": "Command",
    "ag": "Agreement",
    "dag": "Disagreement",
    "a": "Acknowledge",
    "b": "Backchannel",
    "oth": "Others",
}
LABELS = Labels(tuple(CODES.values()), CODES)
SIZES = (6991, 999, 1998)
CORRUPT_CLIP = "dia125_utt3"
CREDIT = Credit(
    "MELD-DA",
    licence="MELD is under GPL-3.0; for the act labels see https://github.com/sahatulika15/EMOTyDA",
    citation="Saha et al. (2020), Towards Emotion-aided Multi-modal Dialogue Act Classification; "
    "Poria et al. (2019), MELD: A Multimodal Multi-Party Dataset for Emotion Recognition in "
    "Conversations",
    media="clips (MELD.Raw) are linked from https://github.com/declare-lab/MELD",
)


def read(source: Path) -> Source:
    download = Download(source)
    try:
        found = download.tables(dialogues.LAYOUTS, LABELS)
    except NoTables:
        original = download.named(["meld"], SUFFIXES)
        if not original:
            raise
        found = [_emotyda(original[0])]
    had_corrupt = {t.folder for t in found if any(row.id == CORRUPT_CLIP for row in t.rows)}
    for tables in found:
        tables.rows = [row for row in tables.rows if row.id != CORRUPT_CLIP]
    tables = choose(found, SIZES)
    if tables.folder in had_corrupt:
        notice(f"Left out {CORRUPT_CLIP}, as the papers do: its clip is corrupt.")
    for row in tables.rows:
        row.text = _ungarble(row.text)
    for path in download.named(["train_sent_emo"], SUFFIXES)[:1]:
        _add_speakers(tables, path)
    # MELD's dev and test folders reuse these names for other utterances.
    clips = rf"/train_splits/dia(\d+)_utt(\d+)|/MELD(?:-DA)?_{dialogues.KEY}"
    download.attach_clips(tables, clips, dialogues.ID_FORM)
    features = dialogues.feature_files(download, tables)
    return Source(tables.rows, LABELS, tables.files, features, credit=CREDIT)


def _emotyda(path: Path) -> Tables:
    """The original table has no split, so the papers' comes from the pinned tables."""
    notice(f"{path} has no split. Taking the papers' split from the pinned annotations.")
    pinned = downloads.fetch("meld-da", "add train.tsv, dev.tsv and test.tsv to the folder")
    published = Download(pinned).tables(dialogues.LAYOUTS, LABELS)[0]
    splits = {row.id: row.split for row in published.rows}
    columns = {**dialogues.NUMBERING, "text": ["Utterance"], "label": ["Dialogue Act"]}
    rows = [dialogues.dialogue_row(r, None) for r in read_table(path, columns, dialogues.SPEAKER)]
    for row in rows:
        row.split = splits.get(row.id, "none in the papers")
    return Tables(path.parent, [path, *published.files], rows)


def _add_speakers(tables: Tables, path: Path) -> None:
    records = read_table(path, {**dialogues.NUMBERING, **dialogues.SPEAKER})
    speakers = {dialogues.dialogue_row(record, None).id: record["speaker"] for record in records}
    for row in tables.rows:
        row.speaker = speakers.get(row.id) or row.speaker
    tables.files.append(path)


def _ungarble(text: str) -> str:
    """EMOTyDA's table was UTF-8 read as Mac Roman, and one row carried that into the repacks."""

    def mend(match: re.Match[str]) -> str:
        with suppress(UnicodeError):
            return match[0].encode("mac_roman").decode("utf-8")
        return match[0]

    return re.sub(r"(?:[¬√][^\x00-\x7f]|‚Ä[^\x00-\x7f])", mend, text)


READERS = {"meld-da": read}
