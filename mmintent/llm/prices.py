"""The default models, and what is known about each model's price and parameters."""

from dataclasses import dataclass, field

from mmintent.files.typed import load_dataclass
from mmintent.files.yaml_files import read_yaml
from mmintent.runtime import workspace

CATALOGUE = workspace.PROMPTS / "models.yaml"


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (self.input * input_tokens + self.output * output_tokens) / 1e6


@dataclass(frozen=True)
class KnownModel:
    price: Price | None = None
    # Sent with each request. Without a temperature, some servers decode greedily and loop.
    parameters: dict[str, str | float] = field(default_factory=lambda: {"temperature": 1.0})
    # Ollama ignores the newer name, and models that reject the older one say so.
    limit_parameter: str = "max_tokens"


@dataclass(frozen=True)
class Catalogue:
    default: str
    local: dict[str, float]
    models: dict[str, KnownModel]

    @property
    def default_local(self) -> str:
        """By all of the memory and not by what is free, so that a job goes on with one model."""
        import psutil

        gigabytes = psutil.virtual_memory().total / 1e9
        return next(name for name, needed in self.local.items() if gigabytes >= needed)


def load_catalogue() -> Catalogue:
    return load_dataclass(Catalogue, read_yaml(CATALOGUE), place=CATALOGUE)
