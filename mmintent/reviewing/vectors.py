"""What rows mean, as vectors. Those of texts are kept, so a second look needs no encoder."""

from pathlib import Path

import numpy as np

from mmintent.config import Text
from mmintent.files.digests import short_digest
from mmintent.runtime.console import progress
from mmintent.schema import MEDIA
from mmintent.stats.leave_one_out import unit
from mmintent.store.corpus import Corpus
from mmintent.store.features import feature_sets
from mmintent.store.states import StateCache

# Small enough for 10,000 rows in under a minute on two cores.
ENCODERS = {
    "english": "sentence-transformers/all-MiniLM-L6-v2",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
SAMPLED_TEXTS = 1000
# Encoded between two writes to the cache.
GROUP = 2048


def suitable_encoder(texts: list[str]) -> str:
    sample = texts[:: 1 + len(texts) // SAMPLED_TEXTS]
    cache, key = StateCache("languages"), [short_digest(sample)]
    if cache.lacks(key):
        from mmintent.models.text_encoder import likely_languages

        is_english = likely_languages(ENCODERS["english"], sample)[-1] == "english"
        cache.put(key, [np.array([is_english])])
    return ENCODERS["english" if np.array(cache.get(key)).any() else "multilingual"]


def text_vectors(texts: list[str], encoder: str) -> np.ndarray:
    """(texts, width), of unit length."""
    # A folder's model can be replaced under the same name.
    files = [[path.name, path.stat().st_mtime_ns] for path in sorted(Path(encoder).glob("*"))]
    cache = StateCache(short_digest([encoder, files]))
    if missing := sorted(cache.lacks(texts), key=len):
        from mmintent.models import reuse
        from mmintent.models.text_encoder import TextEncoder

        model = TextEncoder.pretrained(Text(encoder, pooling="mean"))
        with progress("Reading the texts", len(missing)) as advance:
            for first in range(0, len(missing), GROUP):
                group = missing[first : first + GROUP]
                tokens = list(map(np.array, model.reader.tokens(group)))
                cache.put(group, list(unit(reuse.text_vectors(model, tokens, None))))
                advance(first + len(group))
    return np.array(cache.get(texts))


def media_vectors(
    corpus: Corpus, keys: list[tuple[str, str]], known: np.ndarray
) -> np.ndarray | None:
    """(keys, width): each medium's mean frame, scaled by the `known` rows, if there are any."""
    parts = []
    for modality in MEDIA:
        for features in feature_sets(corpus.name, modality)[:1]:
            means = np.full((len(keys), features.info.width), np.nan, np.float32)
            for at, frames in enumerate(features.lookup(keys)):
                if frames is not None:
                    means[at] = frames.mean(0, dtype=np.float32)
                    features.note_read(frames.nbytes)
            seen = means[known][np.isfinite(means[known, 0])]
            if len(seen) > 1:
                parts.append(unit(np.nan_to_num((means - seen.mean(0)) / (seen.std(0) + 1e-6))))
    return unit(np.hstack(parts)) if parts else None
