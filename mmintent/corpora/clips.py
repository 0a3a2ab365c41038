"""What `prepare` does with clips: it transcribes them, and notices when they have changed."""

from contextlib import ExitStack
from dataclasses import replace

from mmintent import workspace
from mmintent.console import notice
from mmintent.corpora.source import Source, refuse
from mmintent.corpora.validation import validate
from mmintent.schema import MEDIA
from mmintent.store import features
from mmintent.store.corpus import Corpus
from mmintent.text import clean_text


def transcribe_rows(source: Source, model: str) -> None:
    """Fills in the text of each row that has a clip and no words."""
    rows = [row for row in source.rows if (row.audio or row.video) and not clean_text(row.text)]
    if not rows:
        return
    for row in rows:
        row.text = "?"
    # Other faults show before the long work.
    validate(source.rows, source.labels)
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


def forget_changed_clips(corpus: Corpus, drafts: ExitStack) -> None:
    """Takes out of each extracted set the rows that now have another clip, or other boxes."""
    for modality in MEDIA:
        sets = [s for s in features.feature_sets(corpus.name, modality) if not s.info.is_imported]
        if not sets:
            continue
        boxes = corpus.boxes() if modality == "video" else {}
        paths = zip(corpus.column("id"), corpus.clips(modality), strict=True)
        digests = {key: features.clip_digest(path, boxes.get(key)) for key, path in paths}
        for found in sets:
            changed = {row.id for row in found if digests.get(row.id, "") not in ("", row.clip)}
            if changed:
                drafts.enter_context(workspace.exclusive(found.path))
                content = features.content_digest(row for row in found if row.id not in changed)
                features.write_features(
                    drafts.enter_context(workspace.replacing_file(found.path)),
                    replace(found.info, content=content),
                    (row for row in found if row.id not in changed),
                )
