"""The result of fitting a model to some inputs."""

import numpy as np

from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.records import Record
from fisher_cli.sampling.reservoir import SampledRows


class FitResult(Record):
    """A model, with what the summary and the plot show of its training rows."""

    model: FittedModel
    skipped: SkippedRows
    points: SampledRows | None  # None unless a sample was requested, and the rows were read locally

    def estimate_training_accuracy(self) -> tuple[float, int] | None:
        """Return the accuracy on the randomly sampled training rows, and their number."""
        points = self.points
        if points is None or not points.is_random.any():
            return None
        predicted = self.model.create_predictor(imputes=True).predict_classes(points.x)
        is_correct = predicted == points.labels.get_codes_for(self.model.classes)
        accuracy = np.average(is_correct, weights=points.weights * points.is_random)
        return float(accuracy), int(points.is_random.sum())
