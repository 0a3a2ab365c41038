"""Writes a run as ONNX with its tokenizer, in 8 bits if that loses nothing."""

import tempfile
from pathlib import Path

import onnx

from mmintent.errors import UserError
from mmintent.exporting.checking import Reference, describe
from mmintent.exporting.eight_bits import to_eight_bits
from mmintent.exporting.graph import save_graph, to_graph, whole_tokenizer
from mmintent.files.json_files import write_json
from mmintent.models.exported import ExportedClassifier
from mmintent.models.neural import NeuralClassifier
from mmintent.runtime.console import notice
from mmintent.store import model as stored
from mmintent.store.model import ModelManifest, Needs
from mmintent.store.run import Run

CALIBRATED_ROWS = 128
USAGE = (
    "`mmintent predict` and `mmintent serve` take this folder. `model.onnx` gives logits, and "
    "`model.json` has their labels, temperature and thresholds."
)


def write_onnx_model(
    folder: Path,
    run: Run,
    seeds: list[int],
    classifiers: list[NeuralClassifier],
    reference: Reference,
    bits: int | None,
) -> tuple[int, list[str]]:
    """Returns the bits that it was written in, and a line on each form that was checked."""
    needs, encoder, trained = Needs.of(run), classifiers[0].encoder, reference.trained
    reading, tokenizer = encoder.reader.reading, whole_tokenizer(encoder)
    notice("Writing the graph.")
    graph = to_graph([one.model for one in classifiers])

    def written(place: Path, graph: onnx.ModelProto) -> ExportedClassifier:
        save_graph(graph, place / stored.GRAPH)
        tokenizer.save(str(place / stored.TOKENIZER), pretty=False)
        return ExportedClassifier(place, reading)

    with (
        tempfile.TemporaryDirectory(dir=folder) as wide,
        tempfile.TemporaryDirectory(dir=folder) as narrow,
    ):
        places = {32: Path(wide), 8: Path(narrow)}
        model = written(places[32], graph)
        found = {32: reference.agreement(model.logits(reference.rows))}
        reference.require_the_same(found[32])
        if bits == 8 or (bits is None and reference.on_validation):
            notice("Rounding it to 8 bits.")
            sample = reference.rows.take(range(min(CALIBRATED_ROWS, len(reference.rows))))
            graph = onnx.load(places[32] / stored.GRAPH)
            if to_eight_bits(
                graph, places[32] / stored.GRAPH, (inputs for _, inputs in model.batches(sample))
            ):
                model = written(places[8], graph)
                found[8] = reference.agreement(model.logits(reference.rows))
            elif bits:
                raise UserError("This model has no weights large enough to round. Drop --bits.")
        bits = bits or (8 if 8 in found and reference.shows_no_loss(found[8]) else 32)
        # Windows does not move a file that is still mapped.
        del model
        for path in places[bits].glob("[mt]*"):
            path.rename(folder / path.name)
    fitted = trained.temperature, trained.thresholds, trained.decline_below
    manifest = ModelManifest(
        stored.FORMAT_VERSION,
        run.manifest.labels,
        *fitted,
        reading,
        needs,
        bits,
        found[bits],
        run.digest,
        seeds,
    )
    write_json(folder / stored.MANIFEST, manifest)
    return bits, [describe(one, run.manifest.labels, width) for width, one in found.items()]
