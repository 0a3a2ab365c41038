"""Gives words to the rows that come with a clip alone."""

from mmintent.corpora.source import Source, refuse
from mmintent.corpora.validation import validate
from mmintent.language.text import clean_text
from mmintent.runtime.console import notice


def transcribe_rows(source: Source, model: str) -> None:
    """Fills in the text of each row that has a clip and no words."""
    rows = [row for row in source.rows if row.clip("audio") and not clean_text(row.text)]
    if not rows:
        return
    for row in rows:
        row.text = "?"
    # Other faults show before the long work.
    validate(source)
    from mmintent.features.transcription import Transcriber

    notice(f"{len(rows):,} rows have a clip and no text, so {model} transcribes them.")
    paths = [str(row.clip("audio")) for row in rows]
    problems = []
    for row, path, text in zip(
        rows, paths, Transcriber(model).transcribe_with_cache(paths), strict=True
    ):
        if isinstance(text, str):
            row.text = text
        else:
            problems.append(f"{row.place}: the text is empty, and {path} is {text}.")
    refuse(problems)
