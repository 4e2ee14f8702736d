"""The figure of rows with a model: which points it shows, and in which panels."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fisher_cli.data.batch import Categorical
from fisher_cli.messages.errors import check_usage
from fisher_cli.messages.formatting import abbreviate_all, pluralize
from fisher_cli.messages.text import Command, Option, Text
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.model.fitted import FittedModel
from fisher_cli.options import FigureSize, PlotOptions
from fisher_cli.records import Record, replace
from fisher_cli.reporting.plots import biplot
from fisher_cli.reporting.plots.canvas import (
    COMPACT_WIDTH,
    DEFAULT_OPTIONS,
    FOREGROUND_COLOR,
    MAX_DRAWN_CLASSES,
    StyledFigure,
    create_figure,
    format_label,
)
from fisher_cli.reporting.plots.labels import Annotator
from fisher_cli.reporting.plots.legend import add_legend, add_title
from fisher_cli.reporting.plots.panels import PanelRenderer
from fisher_cli.reporting.plots.plane import Plane, build_default_plane, create_geometry
from fisher_cli.reporting.plots.points import Points
from fisher_cli.reporting.plots.spectrum import plot_spectrum, validate_spectrum
from fisher_cli.sampling.reservoir import SampledRows
from fisher_cli.stats.arrays import Indices, Matrix

_THREE_PANEL_MIN_INCHES = 8


def validate_plot_options(model: FittedModel, options: PlotOptions) -> None:
    """Raise a `UsageError` if `model` cannot be drawn with `options`."""
    if options.spectrum:
        validate_spectrum(model)
        return
    axis_count = len(model.axis_names)
    axis_limit = f"the model has only {pluralize(axis_count, 'axis', 'axes')}"
    if options.axes:
        is_in_range = max(options.axis_pair) < axis_count
        check_usage(is_in_range, "too-few-axes", t"{Option('axes', options.axes)}: {axis_limit}.")
    if options.arrows:
        remedy = t"{Command('explain')} lists its most important features."
        check_usage(
            create_geometry(model).has_linear_axes,
            "nonlinear-axes",
            t"{Option('arrows')}: a kernel model has no linear axes. {remedy}",
        )
        check_usage(
            axis_count > 1,
            "too-few-axes",
            t"{Option('arrows')} needs two axes, and {axis_limit}. {remedy}",
        )
    if options.ellipses:
        class_count = len(model.classes)
        check_usage(
            class_count <= MAX_DRAWN_CLASSES,
            "too-many-classes",
            t"{Option('ellipses', True)} draws up to {MAX_DRAWN_CLASSES} classes, "
            t"not {class_count:,}.",
        )
    options.validate_pixel_count(_resolve_figure_size(model, options))


def plot_model(
    model: FittedModel,
    points: SampledRows | None,
    predicted: bool = False,
    is_training_data: bool = False,
    options: PlotOptions = DEFAULT_OPTIONS,
    unknowns: SampledRows | None = None,
) -> StyledFigure:
    """Return a figure of `points` on the model's axes, with its decision regions, or as spectra.

    Parameters
    ----------
    predicted : whether the labels of `points` are predictions, and not the true classes.
    is_training_data : whether `model` was fitted to these rows.
    unknowns : more rows, which have no label. By default, those of `points` that have none.
    """
    if points is not None and not (has_label := points.labels.codes >= 0).all():
        if has_label.any():
            unknowns = points.take(np.flatnonzero(~has_label))
            points = points.take(np.flatnonzero(has_label))
        else:
            codes = model.create_predictor(imputes=True).predict_classes(points.x)
            points = replace(points, labels=Categorical(codes, model.classes))
            predicted = True
    if options.spectrum:
        if unknowns:
            emit_warning(
                "unknowns-omitted",
                t"{Option('spectrum', True)} draws class means, so it omits the "
                t"{pluralize(len(unknowns.x), 'row')} with no label.",
            )
        rows = Points.from_rows(points, model.classes).rows  # an error if there are none
        return plot_spectrum(model, rows, is_predicted=predicted, options=options)
    if options.axes:
        plane: Plane | None = Plane.from_axes(model, list(options.axis_pair))
    else:
        plane = build_default_plane(model, on_projection=options.uses_projection_scale)
    selection = _select_points(
        model, points, plane, is_predicted=predicted, is_training_data=is_training_data
    )
    renderer = _create_renderer(model, selection, options, is_training_data=is_training_data)
    if unknowns is not None:
        renderer = replace(
            renderer, unknowns=replace(unknowns, x=model.imputer.transform(unknowns.x))
        )
    if options.legend == "none" and selection.is_biased:
        emit_warning(
            "legend-omitted",
            "These are training rows, so their separation is optimistic. Say so in the caption.",
        )
    classes = selection.points.classes
    title = _format_default_title(model) if options.title is None else options.title
    point_names = _list_point_names(selection.points.rows)
    unknown_names = _list_point_names(unknowns)
    directions = np.empty((0, 2))
    arrow_names: list[str] = []
    if options.arrows:
        directions, arrow_names = biplot.select_top_features(
            model, options.arrows, options.axis_pair
        )

    def draw(figure: Figure) -> None:
        axes, xy = _draw_panels(figure, renderer, model, plane)
        if arrow_names:
            handle = Line2D([], [], color=FOREGROUND_COLOR, marker="4")
            renderer.legend_handles["correlation"] = handle
        add_title(figure, title)
        entries = [(handle, label) for label, handle in renderer.legend_handles.items()]
        add_legend(figure, _build_legend_title(model, selection), classes, entries, options.legend)
        if plane is not None:
            renderer.finish_plane(figure, axes, plane)
        if arrow_names or point_names or unknown_names:
            tips = biplot.draw_arrows(axes, directions) if arrow_names else directions
            annotator = Annotator(figure, axes, xy)
            unknown_xy = xy[len(selection.points.codes) :]
            label_count = annotator.annotate_unknowns(unknown_xy, unknown_names)
            _warn_about_omitted_labels("Unknown rows", label_count, unknown_names)
            label_count = annotator.annotate_arrows(tips, arrow_names)
            _warn_about_omitted_labels(t"{Option('arrows')}", label_count, arrow_names)
            label_count = annotator.annotate_points(point_names)
            subject = t"{Option('point_labels')}" if options.point_labels else "Unknown rows"
            _warn_about_omitted_labels(subject, label_count, point_names)

    axis_labels = model.encoder.feature_names[:2]
    texts = [title, model.label, *classes, *axis_labels, *arrow_names, *point_names, *unknown_names]
    return create_figure(draw, texts, _resolve_figure_size(model, options), options)


def plot_data(
    features: Sequence[str],
    classes: Sequence[str],
    points: SampledRows | None,
    title: str,
    options: PlotOptions,
) -> StyledFigure:
    """Return a scatter plot of `points` on their first two `features`, without a model."""
    coded_points = Points.from_rows(points, classes)
    rows = coded_points.rows

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        if len(features) > 1:
            coded_points.draw_scatter(axes, rows.x[:, :2])
            axes.set(xlabel=features[0], ylabel=features[1])
        else:
            coded_points.draw_scatter(axes, np.column_stack([rows.row_numbers, rows.x]))
            axes.set(xlabel="row", ylabel=features[0])
        add_title(figure, title)
        add_legend(figure, ["label", coded_points.size_description], coded_points.classes)

    return create_figure(draw, [], (7.5, 6), options)


class _Selection(Record):
    """The points to draw.

    Attributes
    ----------
    is_predicted : whether they are coloured by predicted class.
    is_biased : whether some may be training rows, whose separation is optimistically biased.
    """

    points: Points
    is_predicted: bool
    is_biased: bool = False


def _select_points(
    model: FittedModel,
    rows: SampledRows | None,
    plane: Plane | None,
    *,
    is_predicted: bool,
    is_training_data: bool,
) -> _Selection:
    """Impute `rows` and, if `model` is overfitted, move training rows to their held-out scores."""
    imputed_rows = rows and replace(rows, x=model.imputer.transform(rows.x))
    points = Points.from_rows(imputed_rows, model.classes)
    if rows is None or not create_geometry(model).is_overfitted(plane):
        return _Selection(points, is_predicted)
    held_out = model.diagnostics.held_out
    indices = model.find_held_out_indices(rows.x)
    if held_out and is_predicted and (indices >= 0).all():  # their true classes are known
        points = replace(points, codes=held_out.labels[indices])
        is_predicted = False
    if is_predicted and not is_training_data and (indices >= 0).any():
        # At its held-out scores, a row might lie outside the region of its predicted class.
        return _Selection(points, is_predicted=True, is_biased=True)
    return _apply_held_out_scores(
        _Selection(points, is_predicted), model, indices, is_training_data=is_training_data
    )


def _apply_held_out_scores(
    selection: _Selection, model: FittedModel, indices: Indices, *, is_training_data: bool
) -> _Selection:
    """Move each point to the held-out scores at its index in `indices`, unless that is -1."""
    points = selection.points
    held_out = model.diagnostics.held_out
    is_held_out = indices >= 0
    if held_out is None or not (is_training_data or is_held_out.any()):
        return replace(selection, is_biased=is_training_data)
    if is_training_data and not is_held_out.all() and not points.rows.names:
        points = Points.from_held_out(held_out, model.classes, points.rows.total_row_count)
        return _Selection(points, is_predicted=False)
    if is_held_out.any():
        fitted_scores = model.classifier.compute_scores(points.rows.x)
        scores = np.where(is_held_out[:, None], held_out.scores[indices], fitted_scores)
        rows = replace(points.rows, x=scores)
        points = replace(points, rows=rows, held_out_count=int(is_held_out.sum()))
    # If the model stores only a sample, the rows that are not in it may be training rows too.
    may_be_training_data = is_training_data or create_geometry(model).may_lack_held_out_rows
    is_biased = may_be_training_data and not is_held_out.all()
    return replace(selection, points=points, is_biased=is_biased)


def _create_renderer(
    model: FittedModel, selection: _Selection, options: PlotOptions, *, is_training_data: bool
) -> PanelRenderer:
    # The ellipse of predicted or optimistically biased points would mislead.
    shows_sample_ellipses = options.ellipses and not (selection.is_predicted or selection.is_biased)
    needs_reference = options.ellipses or (selection.is_biased and bool(model.diagnostics.held_out))
    replaces_sample_ellipses = needs_reference and not shows_sample_ellipses
    return PanelRenderer(
        selection.points,
        options,
        shows_training_ellipses=replaces_sample_ellipses or not is_training_data,
        shows_sample_ellipses=shows_sample_ellipses,
    )


def _build_legend_title(model: FittedModel, selection: _Selection) -> list[str]:
    lines = [
        format_label("predicted" if selection.is_predicted else model.label, 30),
        selection.points.size_description,
    ]
    if selection.is_biased:
        lines.append("training rows (optimistic)")
    return lines


def _format_default_title(model: FittedModel) -> str:
    kind = model.classifier.discriminant.name
    method = "Fisher's linear" if model.classifier.is_linear else kind.capitalize()
    return f"{method} discriminant for {format_label(model.label)}"


def _resolve_figure_size(model: FittedModel, options: PlotOptions) -> FigureSize:
    if options.size_inches:
        return options.size_inches
    if options.is_compact:
        return COMPACT_WIDTH + 0.6, 4.4 + min(len(model.classes), MAX_DRAWN_CLASSES) / 25
    if not create_geometry(model).has_plane:
        return 9, 5
    return (13, 5.2) if model.classifier.rule else (9, 6.2)


def _draw_panels(
    figure: Figure, renderer: PanelRenderer, model: FittedModel, plane: Plane | None
) -> tuple[Axes, Matrix]:
    """Draw the panels that suit the model and width. Return the first, and its point positions."""
    line = Plane.from_first_axis(model, on_projection=renderer.options.uses_projection_scale)
    is_wide = figure.get_figwidth() >= _THREE_PANEL_MIN_INCHES
    if plane is None:
        main_axes, histogram_axes = figure.subplots(1, 2, sharey=True, width_ratios=[3, 1])
        return main_axes, renderer.draw_first_axis(main_axes, histogram_axes, line)
    if not model.classifier.rule or (plane.is_feature_space and not is_wide):
        main_axes = figure.subplots()
        return main_axes, renderer.draw_plane(main_axes, plane)
    ratios = [4, 3.2, 1.3] if is_wide else [3, 1]
    main_axes, *side_panels = figure.subplots(1, len(ratios), width_ratios=ratios)
    scatter_axes = side_panels[0] if is_wide else None
    histogram_axes = side_panels[-1]
    # The plane's y axis is also `line`, unless it is a feature.
    sharing_panels = side_panels if plane.is_feature_space else [main_axes, *side_panels]
    for axes in sharing_panels[1:]:
        axes.sharey(sharing_panels[0])
    renderer.draw_first_axis(scatter_axes, histogram_axes, line)
    for axes in sharing_panels[1:]:
        axes.tick_params(labelleft=False)
        axes.yaxis.get_offset_text().set_visible(False)
        axes.set_ylabel("")
    return main_axes, renderer.draw_plane(main_axes, plane)


def _list_point_names(rows: SampledRows | None) -> list[str]:
    return abbreviate_all(rows.names.to_strings(), 20) if rows and rows.names else []


def _warn_about_omitted_labels(subject: Text, label_count: int, names: Sequence[str]) -> None:
    name_count = sum(map(bool, names))
    if label_count < name_count:
        emit_warning(
            "labels-omitted",
            t"{subject}: there was room for {label_count:,} of {name_count:,} names. "
            t"Try a larger {Option('size')}.",
        )
