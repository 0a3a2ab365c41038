"""The bundled corpus that the demo runs on."""

from dataclasses import replace
from pathlib import Path

from mmintent.corpora import own_table
from mmintent.corpora.source import Credit, Source
from mmintent.runtime import workspace

TABLE = workspace.BUNDLED / "sample" / "utterances.tsv"
CREDIT = Credit(
    "Sample: model-written and model-labelled utterances, for trying the commands",
    licence="Apache-2.0. The utterances are model-written and model-labelled.",
    citation="nothing; scores on it say nothing about real speech",
    media="bundled: a synthetic voice and a drawn face",
)


def read(source: Path) -> Source:
    return replace(own_table.read(source, own_table.TableOptions()), credit=CREDIT)


READERS = {"sample": read}
