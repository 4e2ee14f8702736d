"""The candidates that `--auto` adds for wide tables and for spectra."""

from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.options import FitOptions
from fisher_cli.options.preprocessing import ASINH, PreprocessingSteps, parse_steps
from fisher_cli.records import Record
from fisher_cli.stats.pooled import is_dof_insufficient
from fisher_cli.training.rows_in_folds import RowsInFolds
lazy from fisher_cli.model.spectral_axis import SpectralAxis
lazy from fisher_cli.stats.preprocessing import (
    MIN_SPECTRUM_COLUMNS,
    find_constant_rows,
    is_spectrum,
)

_MIN_WIDE_FEATURES = 30
# A finer grid takes longer, and made no fewer errors.
_SELECTION_COUNTS = (1_000, 100, 20, 5)
# After asinh, SNV removes differences in the overall intensity of the samples.
_MARKER_STEPS = (ASINH, f"{ASINH},snv")
_SPECTRAL_STEPS = ("snv", "smooth", "d1", "d2", "snv,d1", "snv,d2")


class AutoCandidates(Record):
    """What `--auto` tries for linear models, besides the default.

    Attributes
    ----------
    counts_by_steps : the values of `select` to try, by the preprocessing that is added. Each is
        also tried with every feature. The first has no steps.
    is_wide_non_spectral : whether the table is wide, and not a spectrum.
    """

    counts_by_steps: dict[PreprocessingSteps, list[int]]
    is_wide_non_spectral: bool

    @classmethod
    def from_sample(cls, options: FitOptions, sample: RowsInFolds) -> AutoCandidates:
        """Choose the candidates that suit the rows of `sample`, and that `options` leave open."""
        labelled_moments = sample.labelled_moments
        counts = list_selection_counts(options, labelled_moments)
        has_spectrum = is_spectrum(sample.batch.numbers)
        is_wide_non_spectral = is_wide(labelled_moments) and not has_spectrum
        counts_by_text: dict[str, list[int]] = {}
        if is_wide_non_spectral:
            counts_by_text = dict.fromkeys(_MARKER_STEPS, counts)
        elif has_spectrum:  # neighbouring columns are alike, so the top-ranked ones are redundant
            counts_by_text = {text: [] for text in _SPECTRAL_STEPS}
        counts_by_steps: dict[PreprocessingSteps, list[int]] = {(): counts}
        for text, step_counts in counts_by_text.items():
            if _can_apply_steps(steps := parse_steps(text), sample):
                counts_by_steps[steps] = step_counts
        return cls(counts_by_steps, is_wide_non_spectral)


def is_wide(labelled_moments: LabelledMoments) -> bool:
    """Return whether there are many features, and too few sampling units for them."""
    n_features = labelled_moments.encoder.n_features
    residual_dof = labelled_moments.unit_counts.sum() - len(labelled_moments.classes)
    return n_features >= _MIN_WIDE_FEATURES and is_dof_insufficient(residual_dof, n_features)


def list_selection_counts(options: FitOptions, labelled_moments: LabelledMoments) -> list[int]:
    """Return the values of `select` that the search of `options` adds, in descending order."""
    if not options.auto or options.reduction_option or not is_wide(labelled_moments):
        return []
    return [count for count in _SELECTION_COUNTS if count < labelled_moments.encoder.n_features]


def _can_apply_steps(steps: PreprocessingSteps, sample: RowsInFolds) -> bool:
    """Return whether `steps`, given as the option, would be valid and would suit the columns."""
    labelled_moments = sample.labelled_moments
    encoder = labelled_moments.encoder
    names = {step.name for step in steps}
    if encoder.preprocessing:
        return False
    if ASINH in names and len(encoder.transforms) == len(encoder.numeric_names):
        return False
    if names == {ASINH}:
        return True
    if labelled_moments.saved_options.imputes or len(encoder.numeric_names) < MIN_SPECTRUM_COLUMNS:
        return False
    if "snv" in names and find_constant_rows(sample.batch.numbers).any():
        return False
    if (axis := SpectralAxis.from_names(encoder.numeric_names)) is None:
        return True
    has_filter = any(step.window for step in steps)
    return not (axis.other_names or (has_filter and axis.find_unsorted_pair()))
