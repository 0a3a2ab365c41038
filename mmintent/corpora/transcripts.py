"""Gives words to the rows that come with a clip alone."""

from mmintent.console import notice
from mmintent.corpora.source import Source, refuse
from mmintent.corpora.validation import validate
from mmintent.text import clean_text


def transcribe_rows(source: Source, model: str) -> None:
    """Fills in the text of each row that has a clip and no words."""
    rows = [row for row in source.rows if (row.audio or row.video) and not clean_text(row.text)]
    if not rows:
        return
    for row in rows:
        row.text = "?"
    # Other faults show before the long work.
    validate(source)
    from mmintent.features.transcription import Transcriber

    notice(f"{len(rows):,} rows have a clip and no text, so {model} transcribes them.")
    paths = [str(row.audio or row.video) for row in rows]
    problems = []
    for row, path, text in zip(rows, paths, Transcriber(model).remembering(paths), strict=True):
        if isinstance(text, str):
            row.text = text
        else:
            problems.append(f"{row.place}: the text is empty, and {path} is {text}.")
    refuse(problems)
