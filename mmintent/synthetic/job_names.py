"""Finds the journal of a job again after its corpus or its intents were edited."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mmintent.files.digests import short_digest
from mmintent.store.journal import journal_path
from mmintent.synthetic.intents import IntentSet


@dataclass(frozen=True)
class JobSettings:
    """All that shapes a reply but the intents. `n` and `out` can change without paying again."""

    style: dict[str, Any]
    per_request: int
    seed: int
    model: str
    url: str
    parameters: dict[str, Any]

    def name_for(self, intents: IntentSet) -> str:
        """A job is named after all that its first prompts were made from."""
        described = [*map(asdict, intents.intents), self.style]
        parts = [intents.setting, described, self.per_request, self.seed, self.model, self.url]
        return short_digest([*parts, self.parameters] if self.parameters else parts)

    def link_path(self, intents: IntentSet) -> Path:
        """Holds the job's name, under one that leaves out the rows and the intents."""
        parts = [self, intents.name, intents.setting, intents.subset]
        key = short_digest([*parts, intents.shots] if intents.shots else parts)
        return journal_path(key).with_suffix(".link")
