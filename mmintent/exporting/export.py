"""`export`: a corpus as Parquet or conversations, or a run as a model that stands alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mmintent.errors import UserError, require_extra
from mmintent.files import atomic
from mmintent.files.digests import file_sha256
from mmintent.inference.trained import TrainedModel, choose_seeds
from mmintent.runtime import workspace
from mmintent.runtime.console import notice
from mmintent.store.corpus import prepared_names
from mmintent.store.model import CARD, Needs, is_model
from mmintent.store.run import MANIFEST, Run, open_run

# Lists the files that were written, as `sha256sum` does.
CHECKSUMS = "SHA256SUMS"


@dataclass(frozen=True)
class Exported:
    """The model that `export` wrote."""

    folder: Path
    bits: int
    megabytes: float
    # How its answers agree with the run's, in each form that was tried.
    account: list[str]


def export(
    name: str | Path | Run,
    out: str | Path,
    *,
    format: Literal["onnx", "transformers", "chat"] | None = None,
    bits: int | None = None,
    seed: int | None = None,
    ensemble: bool = False,
    context: int = 0,
    descriptions: str | Path | None = None,
) -> list[Path] | Exported:
    """Writes a prepared corpus as files, or a run as a model, which is checked against the run.

    Args:
        name: The name of a prepared corpus; or a `Run`, its folder, or its folder's name in the
            workspace. For a folder with a corpus's name, write `./NAME`.
        out: The folder to write into. An earlier model there is replaced.
        format: For a run, `onnx` by default, which `predict` and `serve` take; `transformers` is
            for a linear head on an encoder's pooler or mean. For a corpus, Parquet by default;
            `chat` is what LLaMA-Factory and ms-swift read.
        bits: 8 or 32. By default 8, if validation shows no loss.
        seed: The seed to use. By default, the one that did best on validation.
        ensemble: Whether to average all seeds.
        context: For `chat`: how many earlier turns a prompt shows.
        descriptions: For `chat`: a YAML file of intents. A built-in corpus has its own.

    Returns:
        A corpus's files, the first three for its splits. For a run, the model.
    """
    if context < 0 or ((context or descriptions) and format != "chat"):
        raise UserError("--context (0 or more) and --descriptions are for --format chat.")
    if isinstance(name, str) and (name.lower() in prepared_names() or not _names_a_folder(name)):
        if format not in (None, "chat") or bits or ensemble or seed is not None:
            raise UserError(
                f"{name} is no run, and that option is for one. A run's folder is ./{name}"
            )
        if format == "chat":
            from mmintent.exporting.chat_format import export_conversations

            return export_conversations(name, out, context, descriptions)
        from mmintent.corpora.datasets_folder import export_corpus

        return export_corpus(name, out)
    if format not in (None, "onnx", "transformers") or bits not in (None, 8, 32):
        raise UserError("For a run, --format is onnx or transformers, and --bits is 8 or 32.")
    if format == "transformers" and bits == 8:
        raise UserError("A folder for transformers is in 32 bits. Drop --bits.")
    if is_model(name):
        raise UserError(f"{name} is already an exported model. Export its run.")
    require_extra("onnx", "Exporting a run", "onnx", "onnxscript")
    run, folder = open_run(name), Path(out).expanduser()
    Needs.of(run)
    with atomic.exclusive(folder):
        _check_destination(folder)
        if (folder / CHECKSUMS).exists():
            notice(f"The earlier model in {folder} is replaced once the new one has been checked.")
        with atomic.replacing_folder(folder) as draft:
            bits, account = _write(draft, run, choose_seeds(run, seed, ensemble), format, bits)
            (draft / CHECKSUMS).write_text(_checksums(draft), encoding="utf-8")
    return Exported(folder, bits, sum(p.stat().st_size for p in folder.iterdir()) / 1e6, account)


def _names_a_folder(name: str) -> bool:
    is_run = any(
        (folder / MANIFEST).exists()
        for folder in (Path(name).expanduser(), workspace.home() / "runs" / name)
    )
    return is_run or is_model(name) or Path(name).name != name


def _write(
    folder: Path, run: Run, seeds: list[int], format: str | None, bits: int | None
) -> tuple[int, list[str]]:
    from mmintent.exporting import onnx_model, pipeline_folder
    from mmintent.exporting.card import model_card
    from mmintent.exporting.checking import Reference
    from mmintent.models.neural import NeuralClassifier

    trained = TrainedModel.load(run, seeds)
    classifiers = [one for one in trained.classifiers if isinstance(one, NeuralClassifier)]
    if not classifiers:
        raise UserError(
            f"{run.config.method} is no network, so it has no graph. The run itself can be served."
        )
    if format == "transformers":
        pipeline_folder.require_plain(run, classifiers)
    reference = Reference.of(run, trained, seeds[0])
    for classifier in classifiers:
        classifier.encoder.merge_adapters()
    if format == "transformers":
        bits, opening = 32, pipeline_folder.opening(classifiers[0].encoder)
        usage = f"Open it with `{opening}`. Lower-case a text that is wholly in capitals."
        account = pipeline_folder.write_pipeline_folder(folder, classifiers[0], reference)
    else:
        usage = onnx_model.USAGE
        bits, account = onnx_model.write_onnx_model(
            folder, run, seeds, classifiers, reference, bits
        )
    (folder / CARD).write_text(model_card(run, seeds, account, usage), encoding="utf-8")
    return bits, account


def _check_destination(folder: Path) -> None:
    """The whole folder is replaced, so it may hold nothing but an earlier export, as written."""
    is_empty = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    listed = folder / CHECKSUMS
    if not (
        is_empty or (listed.is_file() and listed.read_text(encoding="utf-8") == _checksums(folder))
    ):
        raise UserError(
            f"{folder} holds more than an earlier export, as it was written. Choose another --out."
        )
    if Path.cwd().is_relative_to(folder.resolve()):
        raise UserError(
            f"--out {folder} is replaced whole, so it cannot be the folder that you are in."
        )


def _checksums(folder: Path) -> str:
    paths = sorted(path for path in folder.iterdir() if path.name != CHECKSUMS)
    return "".join(f"{file_sha256(p) if p.is_file() else 'folder'}  {p.name}\n" for p in paths)
