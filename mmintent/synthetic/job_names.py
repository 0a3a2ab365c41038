"""Finds the journal of a job again after its corpus or its intents were edited."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mmintent import workspace
from mmintent.synthetic.intents import IntentSet
from mmintent.synthetic.journal import journal_path

FORMAT_VERSION = 1


@dataclass(frozen=True)
class _Link:
    format_version: int
    job: str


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
        return workspace.digest([*parts, self.parameters] if self.parameters else parts)

    def link_path(self, intents: IntentSet) -> Path:
        """Holds the job's name, under one that leaves out the rows and the intents."""
        key = workspace.digest([self, intents.name, intents.setting, intents.subset])
        return journal_path(key).with_suffix(".link")


def linked_job(link: Path) -> str | None:
    if not link.exists():
        return None
    return workspace.decode_versioned(link.read_bytes(), _Link, FORMAT_VERSION, link).job


def link_job(link: Path, job: str) -> None:
    with workspace.exclusive(link, wait=True):
        workspace.write_json(link, _Link(FORMAT_VERSION, job))
