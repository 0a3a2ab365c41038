"""Finds a recipe and resolves it, with overrides, into a `Config`.

`METHOD/CORPUS` is three files, each stating only what differs from the ones before it:
`corpora.yaml`'s entry for the corpus, `METHOD/base.yaml` and, if any, `METHOD/CORPUS.yaml`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from mmintent.config import Config, Stage, as_plain, flatten
from mmintent.errors import UserError, suggest
from mmintent.files.typed import load_dataclass
from mmintent.files.yaml_files import read_yaml
from mmintent.runtime import workspace

FOLDER = workspace.RECIPES
# A chat model names intents, and these have scores.
WITHOUT_A_RECIPE = ("chat/mosi", "chat/mosei")
# A recipe's rates are for all of an encoder's weights. Adapters need higher ones.
ADAPTER_RATE_FACTOR, MOST_ADAPTER_RATE = 10, 5e-4
MAX_SUITE_RUNS = 1000

# `{"train.lr": 1e-4}`, `{"train": {"lr": 1e-4}}` or `["train.lr=1e-4"]`
Overrides = Mapping[str, Any] | Sequence[str]
Seeds = Sequence[int] | str | None


@dataclass(frozen=True)
class Recipe:
    """A run's settings, with a note on where they come from."""

    name: str
    note: str
    config: Config

    def to_yaml(self) -> str:
        comment = "".join(f"# {line}\n" for line in self.note.splitlines())
        return comment + config_yaml(self.config)


@dataclass(frozen=True)
class Suite:
    note: str
    # By row title and column title.
    cells: dict[tuple[str, str], Config]


@dataclass(frozen=True)
class _SuiteFile:
    rows: dict[str, dict[str, Any]]
    columns: dict[str, dict[str, Any]]
    settings: dict[str, Any] = field(default_factory=dict)
    note: str = ""


def recipes(recipe: str | Path | None = None) -> list[str] | Recipe:
    """Lists the shipped recipes, or resolves one.

    Args:
        recipe: `METHOD/CORPUS`, or a YAML file.

    Returns:
        The names of all recipes, or the one that was asked for, with every setting.
    """
    if recipe is not None:
        return load_recipe(recipe)
    corpora = read_yaml(workspace.BUILT_IN_CORPORA)
    names = (f"{family}/{corpus}" for family in _families() for corpus in corpora)
    return [name for name in names if name not in WITHOUT_A_RECIPE]


def load_recipe(recipe: str | Path, overrides: Overrides = ()) -> Recipe:
    notes, settings = _layers(str(recipe), ())
    settings = _overlaid(settings, flat_overrides(overrides))
    corpus = str(settings.get("corpus", "")).lower()
    # Length limits follow the corpus that is used, not the one that the recipe was named for.
    limits = flatten(read_yaml(workspace.BUILT_IN_CORPORA).get(corpus) or {})
    config = load_dataclass(Config, limits | settings)
    if "text" not in config.modalities:
        wanted = ",".join(("text", *config.modalities))
        raise UserError(f"Every method needs the text. Use modalities={wanted}")
    config = replace(
        config,
        corpus=workspace.checked_name(config.corpus),
        modalities=("text", *config.media),  # type: ignore[arg-type]
        seeds=tuple(dict.fromkeys(config.seeds)),
    )
    return Recipe(str(recipe), "\n".join(note.strip() for note in notes if note), config)


def departures(config: Config) -> set[str]:
    """The dotted keys in which `config` differs from its method's recipe for its corpus."""
    if config.method not in method_names():
        return set()
    shipped = flatten(as_plain(load_recipe(f"{config.method}/{config.corpus}").config))
    return {key for key, value in flatten(as_plain(config)).items() if shipped.get(key) != value}


def suite_notes() -> dict[str, str]:
    paths = sorted((FOLDER / "suites").glob("*.yaml"))
    return {path.stem: read_yaml(path)["note"].strip().splitlines()[0] for path in paths}


def load_suite(name: str | Path, overrides: Overrides = (), seeds: Seeds = None) -> Suite:
    """A cell's settings are the suite's, then the overrides, then its column's and its row's."""
    shipped = suite_notes()
    path = FOLDER / "suites" / f"{name}.yaml" if name in shipped else Path(name).expanduser()
    if not path.is_file():
        raise UserError(f"There is no suite {name}. {suggest(str(name), shipped)}")
    file = load_dataclass(_SuiteFile, read_yaml(path), place=path)
    if not 1 <= len(file.rows) * len(file.columns) <= MAX_SUITE_RUNS:
        raise UserError(f"{path}: its rows and columns should make 1 to {MAX_SUITE_RUNS:,} runs.")
    shared = flatten(file.settings) | flat_overrides(overrides, seeds)
    cells = {}
    for (row, of_row), (column, of_column) in product(file.rows.items(), file.columns.items()):
        settings = shared | flatten(of_column) | flatten(of_row)
        if not {"method", "corpus"} <= settings.keys():
            raise UserError(f"{path}: the run for {row}, {column} needs a method and a corpus.")
        recipe = f"{settings.pop('method')}/{settings.pop('corpus')}"
        cells[row, column] = load_recipe(recipe, settings).config
    return Suite(file.note, cells)


def flat_overrides(overrides: Overrides, seeds: Seeds = None) -> dict[str, Any]:
    chosen = {} if seeds is None else {"seeds": seeds if isinstance(seeds, str) else list(seeds)}
    if isinstance(overrides, Mapping):
        return flatten(overrides) | chosen
    pairs = [override.partition("=") for override in overrides]
    for key, equals, _ in pairs:
        if not equals:
            raise UserError(f"{key!r} is not a setting. Write KEY=VALUE, as in train.lr=1e-4")
    return {key.strip(): value for key, _, value in pairs} | chosen


def config_yaml(config: Config) -> str:
    return yaml.safe_dump(as_plain(config), sort_keys=False, allow_unicode=True)


def method_names() -> list[str]:
    """The methods' names, found without importing them. One with no recipe has the defaults."""
    paths = (workspace.PACKAGE / "models" / "methods").glob("[!_]*.py")
    return sorted(path.stem.replace("_", "-") for path in paths)


def _families() -> list[str]:
    """What can stand before a recipe's slash: a method, or a folder of settings for one."""
    return sorted({*method_names(), *(path.parent.name for path in FOLDER.glob("*/base.yaml"))})


def _layers(recipe: str, within: tuple[Path, ...]) -> tuple[list[str], dict[str, Any]]:
    if recipe.lower().endswith((".yaml", ".yml")):
        path = (within[-1].parent if within else Path()) / Path(recipe).expanduser()
        if not path.is_file():
            raise UserError(f"There is no recipe file {path}. To list recipes: mmintent recipes")
        return _file_layers(path, within)
    method, _, corpus = recipe.lower().partition("/")
    if method not in _families() or not corpus:
        hint = suggest(
            f"{method}/{corpus or 'mintrec'}",
            [f"{m}/{corpus or 'mintrec'}" for m in _families()],
        )
        raise UserError(f"There is no recipe {recipe}. {hint} To list them: mmintent recipes")
    base = FOLDER / method / "base.yaml"
    notes, settings = _file_layers(base, within) if base.exists() else ([], {"method": method})
    specific = FOLDER / method / f"{workspace.checked_name(corpus)}.yaml"
    if specific.exists():
        more_notes, more = _file_layers(specific, within)
        notes, settings = notes + more_notes, settings | more
    return notes, settings | {"corpus": corpus}


def _file_layers(path: Path, within: tuple[Path, ...]) -> tuple[list[str], dict[str, Any]]:
    if path.resolve() in within:
        raise UserError(f"{path} is its own base.")
    own = flatten(read_yaml(path))
    note, base = str(own.pop("note", "")), own.pop("base", None)
    notes, settings = _layers(str(base), (*within, path.resolve())) if base else ([], {})
    return [*notes, note], _overlaid(settings, own)


def _overlaid(settings: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Where `own` turns adapters on, the rates that it leaves as they are rise to suit."""
    had, has = (str(one.get("text.lora", 0)).strip() != "0" for one in (settings, own))
    rates = {}
    for key in ("train.lr", "assist.lr") if has and not had else ():
        rate = load_dataclass(Stage, {"lr": settings.get(key, Stage.lr)}).lr
        rates[key] = max(rate, min(round(ADAPTER_RATE_FACTOR * rate, 12), MOST_ADAPTER_RATE))
    return settings | rates | own
