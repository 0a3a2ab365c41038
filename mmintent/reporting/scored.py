"""What follows from any system's test predictions, a run's or another's."""

from functools import cached_property
from typing import Any

import numpy as np

from mmintent.reporting.shared_rows import Predictions
from mmintent.schema import Labels


class Scored:
    title: str

    @property
    def labels(self) -> Labels:
        raise NotImplementedError

    @cached_property
    def predictions(self) -> list[Predictions]:
        """For each seed, the rows that it is compared on, in the order of its group."""
        raise NotImplementedError

    @cached_property
    def summary(self) -> dict[str, Any]:
        """In the form of `metrics.json`."""
        raise NotImplementedError

    @property
    def headline(self) -> str:
        return "accuracy" if self.labels.names else "mae"

    @cached_property
    def outcomes(self) -> np.ndarray:
        """(seeds, test rows): whether the prediction is right, or its absolute error."""
        truth, predicted = self._column("label"), self._column("prediction")
        return (truth == predicted).astype(float) if self.labels.names else abs(truth - predicted)

    @cached_property
    def confusions(self) -> np.ndarray:
        """(seeds, true class, predicted class and then no answer).

        scikit-learn would take too long to import.
        """
        count = len(self.labels.names)
        index = np.vectorize({name: at for at, name in enumerate([*self.labels.names, None])}.get)
        cells = (count + 1) * index(self._column("label")) + index(self._column("prediction"))
        counts = [np.bincount(seed, minlength=count * (count + 1)) for seed in cells]
        return np.reshape(counts, (-1, count, count + 1))

    @property
    def f1_by_seed(self) -> np.ndarray:
        """(seeds, classes)."""
        counts = self.confusions
        return 2 * counts.diagonal(0, 1, 2) / np.maximum(counts.sum(1)[:, :-1] + counts.sum(2), 1)

    def _column(self, name: str) -> np.ndarray:
        return np.array([[row[name] for row in rows] for rows in self.predictions])
