"""`FittedModel`: a classifier with the names, options and diagnostics that a model file holds."""

from functools import cached_property

import numpy as np

from fisher_cli.data.batch import find_indices
from fisher_cli.data.classes import find_class_index
from fisher_cli.data.label_type import LabelType
from fisher_cli.messages.errors import check_usage
from fisher_cli.messages.text import Option
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.predictor import Predictor
from fisher_cli.model.row_hashes import hash_features
from fisher_cli.model.search_result import SearchResult
from fisher_cli.options import SavedReadOptions
from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Indices, Matrix
from fisher_cli.stats.classifier import Classifier
from fisher_cli.stats.diagnostics import Diagnostics
from fisher_cli.stats.imputer import Imputer
from fisher_cli.stats.kernel import KernelDiscriminant

# Rows of so few columns, with at most this proportion distinct, are equal by chance.
_MAX_DISCRETE_COLUMNS = 10
_DISTINCT_PROPORTION = 0.9


class FittedModel(Record):
    """Everything that `project`, `predict` and `explain` need."""

    label: str
    classes: tuple[str, ...]
    encoder: FeatureEncoder
    na: tuple[str, ...]
    saved_options: SavedReadOptions
    classifier: Classifier
    diagnostics: Diagnostics
    imputed_row_count: int = 0  # training rows that had missing values
    recall: float | None = None  # the target that the cut-off was chosen for
    search_result: SearchResult | None = None
    label_type: LabelType | None = None

    @cached_property
    def imputer(self) -> Imputer:
        """The conditional distribution of missing features, given the observed ones."""
        return self.diagnostics.create_imputer(self.classifier)

    @property
    def axis_names(self) -> list[str]:
        """`LD1`, `LD2`, ..."""
        return [f"LD{index + 1}" for index in range(len(self.classifier.eigenvalues))]

    @property
    def kernel(self) -> KernelDiscriminant | None:
        """The discriminant, if this is a kernel model."""
        discriminant = self.classifier.discriminant
        return discriminant if isinstance(discriminant, KernelDiscriminant) else None

    @property
    def is_overconfident(self) -> bool:
        """Whether sampling units are few, and the probabilities were not calibrated."""
        return self.diagnostics.has_few_units and self.classifier.calibration.is_identity

    def create_predictor(
        self, *, imputes: bool, input_encoder: FeatureEncoder | None = None
    ) -> Predictor:
        """Return the predictor for batches of `input_encoder`; by default, of the model's own."""
        imputer = self.imputer if imputes else None
        return Predictor(self.encoder, self.classifier, imputer, input_encoder)

    def find_held_out_indices(self, x: Matrix) -> Indices:
        """Return the index of each row of `x` among the held-out training rows, or -1."""
        held_out = self.diagnostics.held_out
        if held_out is None or held_out.hashes is None:
            return np.full(len(x), -1)
        training_hashes = held_out.hashes.tolist()
        has_many_ties = len(set(training_hashes)) <= _DISTINCT_PROPORTION * len(training_hashes)
        if has_many_ties and len(self.encoder.columns) <= _MAX_DISCRETE_COLUMNS:
            return np.full(len(x), -1)
        return find_indices(hash_features(x).tolist(), training_hashes)

    def with_cutoff(self, class_name: str, probability: float) -> FittedModel:
        """Return a model that predicts `class_name` where its posterior exceeds `probability`."""
        class_count = len(self.classes)
        check_usage(
            class_count == 2,
            "needs-two-classes",
            t"{Option('cutoff')} needs two classes, and there are {class_count}.",
        )
        class_index = find_class_index(class_name, self.classes, Option("cutoff"))
        classifier = self.classifier.with_cutoff(class_index, probability)
        return replace(self, classifier=classifier, recall=None)
