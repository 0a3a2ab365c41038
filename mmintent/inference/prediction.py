"""`predict`: from words or a clip to an intent, as a list or as a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mmintent.features.settings import TRANSCRIBER
from mmintent.inference.inputs import Inputs, Texts, gather
from mmintent.inference.predictor import Prediction, Predictor

if TYPE_CHECKING:
    from mmintent.store.run import Run


@dataclass(frozen=True)
class Predicted:
    """The table that `predict` wrote."""

    out: Path
    rows: int
    out_of_scope: int
    # Rows whose text was longer than the model reads.
    cut: int
    # Rows with no prediction, and the first of them.
    failed: int
    failures: list[Prediction]


def predict(
    run: "str | Path | Run",
    clips: Inputs = (),
    *,
    text: Texts = None,
    context: Texts = None,
    text_column: str | None = None,
    top: int | None = None,
    out: str | Path | None = None,
    seed: int | None = None,
    ensemble: bool = False,
    transcriber: str = TRANSCRIBER,
) -> list[Prediction] | Predicted:
    """Names the intent of texts or clips. To predict many times, keep a `Predictor`.

    Args:
        run: A `Run`, its folder or its folder's name in the workspace, or an exported model.
        clips: Clips, folders of clips or tables, of which a `DataFrame` or a `Dataset` is one. A
            `.txt` file has an utterance on each line, and `-` is standard input.
        text: One utterance or several. With clips, the words of each; without them it is
            transcribed.
        context: The dialogue's earlier turns, oldest first, for a run with `text.context`.
        text_column: The heading of a table's texts, if it is not `text`.
        top: How many of the highest scores to give. By default all, or in a table one.
        out: A `.csv`, `.tsv`, `.xlsx`, `.jsonl` or `.parquet` file for the input's own columns and
            the predictions, which are then not held in memory.
        seed: The seed to use. By default, the one that did best on validation.
        ensemble: Whether to average all seeds.
        transcriber: The Whisper model that writes down the words of a clip that comes without them.

    Returns:
        One prediction for each clip, row or text, in order. With `out`, counts of what was written.
    """
    if out is None:
        return list(
            each_prediction(
                run, clips, text, context, text_column, top, seed, ensemble, transcriber
            )
        )
    from mmintent.inference.prediction_table import check_table_destination, write_predictions

    path = Path(out).expanduser()
    with gather(clips, text, text_column) as inputs:
        check_table_destination(path, clips, inputs)
        predictor = Predictor(run, seed, transcriber, ensemble)
        return Predicted(path, *write_predictions(path, predictor, inputs, context, top))


def each_prediction(
    run: "str | Path | Run",
    clips: Inputs,
    text: Texts,
    context: Texts,
    text_column: str | None,
    top: int | None,
    seed: int | None,
    ensemble: bool,
    transcriber: str,
) -> Iterator[Prediction]:
    """The inputs are checked before the model is loaded."""
    with gather(clips, text, text_column) as inputs:
        yield from Predictor(run, seed, transcriber, ensemble).stream(inputs, context, top)
