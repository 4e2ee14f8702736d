"""The schema of a model file. `docs/formats.md` describes each key."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from fisher_cli import limits
from fisher_cli.data.label_type import LabelType
from fisher_cli.model.features import TransformName
from fisher_cli.model.persistence import json_file
from fisher_cli.model.persistence.json_file import (
    MIN_POSITIVE,
    Count,
    DecimalSeparator,
    Number,
    Proportion,
    Shape,
    TextColumn,
)
from fisher_cli.stats.arrays import Matrix, Vector

FORMAT = "fisher-model"


class StepEntry(Struct):
    """An item of `steps`: a feature that stepwise selection added, and its statistics."""

    entered: str
    wilks_lambda: Number
    f: Number


class SelectionEntry(Struct):
    """The value of `selection`: the method, and Wilks' lambda of each rejected candidate."""

    method: Literal["ranking", "stepwise"]
    rejected_lambdas: Annotated[Vector, Shape("J", 0, 1)]


class ComponentsEntry(Struct):
    """The value of `components`: the statistics of the principal or PLS components."""

    variance_ratios: Annotated[Vector, Shape("C", 0)]
    class_variance_ratios: Annotated[Vector | None, Shape("C", 0)] = None
    vip: Annotated[Vector | None, Shape("P", 0)] = None


class HeldOutEntry(Struct):
    """The value of `held_out`: the cross-validated scores of a sample of training rows."""

    classes: Annotated[Vector, Shape("N", 0)]
    weights: Annotated[Vector, Shape("N", MIN_POSITIVE, 1e100)]
    distances: Annotated[Vector, Shape("N", 0)]
    scores: Annotated[Matrix, Shape("NA", -1e100, 1e100)]
    hashes: Annotated[Vector | None, Shape("N", 0, 2**53)] = None


class CovarianceEntry(Struct, kw_only=True):
    """An item of `quadratic.classes`: the factorised covariance of one class."""

    shrinkage: Proportion
    pooling: Proportion = 0.0
    log_determinant: Number
    scale: Annotated[Vector, Shape("U", MIN_POSITIVE)]
    values: Annotated[Vector, Shape("R", MIN_POSITIVE)]
    vectors: Annotated[Matrix, Shape("RU")]
    rest: Annotated[Vector, Shape("U", 0)]


class QuadraticEntry(Struct):
    """The value of `quadratic`, which only a quadratic model has."""

    basis: Annotated[Matrix | None, Shape("CP")]
    used: Annotated[Vector, Shape("U", 0)]
    classes: list[CovarianceEntry]
    pooling: Proportion | None = None


class KernelEntry(Struct):
    """The value of `kernel`, which only a kernel model has."""

    bandwidth: Annotated[float, Meta(ge=1e-9, le=1e9)]
    ridge: Number
    sd: Annotated[Vector, Shape("P", 0)]
    importance: Annotated[Vector, Shape("I")]
    slopes: Annotated[Matrix, Shape("KA")]
    constants: Annotated[Vector, Shape("K")]
    centroids: Annotated[Matrix, Shape("KA")]
    offsets: Annotated[Vector, Shape("A")]
    landmark_classes: Annotated[Vector, Shape("M", 0)]
    axes: Annotated[Matrix, Shape("AM")]
    landmarks: Annotated[Matrix, Shape("MP", -limits.MAX_MAGNITUDE, limits.MAX_MAGNITUDE)]
    support_radius: Annotated[float, Meta(ge=1e-9)] | None = None


class CalibrationEntry(Struct):
    """The value of `calibration`, which only a model with smoothed probabilities has."""

    scale: Annotated[float, Meta(ge=MIN_POSITIVE, le=1)]
    smoothing: Annotated[float, Meta(ge=0, lt=1)]
    offsets: Annotated[Vector | None, Shape("K", -1e100, 1e100)] = None
    background: Annotated[Vector | None, Shape("K", MIN_POSITIVE, 1)] = None
    # The priors for which `background` was fitted.
    priors: Annotated[Vector | None, Shape("K", MIN_POSITIVE, 1)] = None


class CutoffEntry(Struct):
    """The value of `cutoff`: the class `of` is predicted above `probability`."""

    of: str
    probability: Proportion
    recall: Proportion | None = None


class CandidateEntry(Struct):
    """An item of `search.candidates`: one model and its held-out score."""

    family: str
    flags: str
    score: Number


class SearchEntry(Struct):
    """The value of `search`, in which `chosen` is an index into `candidates`."""

    metric: str
    chosen: Count
    candidates: list[CandidateEntry]


class ModelFile(Struct, kw_only=True):
    """The top-level object. Keys are written in this order, and omitted if optional and None."""

    format: str = FORMAT
    version: int = json_file.VERSION
    label: str
    classes: Annotated[tuple[str, ...], Meta(min_length=2)]
    label_type: LabelType | None = None
    counts: Annotated[Vector, Shape("K", MIN_POSITIVE)]
    units: Annotated[Vector | None, Shape("K", MIN_POSITIVE)] = None
    priors: Annotated[Vector, Shape("K", MIN_POSITIVE, 1)]
    costs: Annotated[Matrix | None, Shape("KK", 0)] = None
    features: Annotated[list[str], Meta(min_length=1)]
    columns: list[str]
    text_columns: list[TextColumn]
    logs: dict[str, TransformName] | None = None
    preprocess: list[str] | None = None
    na: tuple[str, ...]
    column_na: dict[str, tuple[str, ...]] | None = None
    decimal: DecimalSeparator = None
    thousands: str | None = None
    number_styles: dict[str, str]
    trust: tuple[str, ...]
    ignore_case: bool
    missing: Literal["fill"] | None = None
    filled_rows: Count | None = None
    positive: str | None = None
    cutoff: CutoffEntry | None = None
    w: Annotated[Vector | None, Shape("P")] = None
    threshold: Number | None = None
    threshold_rule: str | None = None
    bayes_threshold: Number | None = None
    criterion: Number | None = None
    means: Annotated[Matrix, Shape("KP")]
    center: Annotated[Vector, Shape("P")]
    axes: Annotated[Matrix | None, Shape("AP")] = None
    eigenvalues: Annotated[Vector, Shape("A", 0)]
    likelihood_scale: Annotated[float, Meta(ge=MIN_POSITIVE, le=1e100)]
    calibration: CalibrationEntry | None = None
    atypical_rate: Proportion | None = None
    few_units: bool | None = None
    too_few_rows: bool
    shrinkage: Proportion
    pca: Count | None = None
    pls: Count | None = None
    components: ComponentsEntry | None = None
    rank: Count
    separating: list[str]
    steps: list[StepEntry]
    within_sd: Annotated[Vector, Shape("P", 0)]
    class_sd: Annotated[Matrix | None, Shape("KP", 0)] = None
    structure: Annotated[Matrix | None, Shape("AP")] = None
    center_weights: Annotated[Vector | None, Shape("P")] = None
    log_determinants: Annotated[Vector | None, Shape("L")] = None
    within_scatter: Annotated[Matrix | None, Shape("PP")] = None
    held_out: HeldOutEntry | None = None
    search: SearchEntry | None = None
    selection: SelectionEntry | None = None
    quadratic: QuadraticEntry | None = None
    kernel: KernelEntry | None = None
