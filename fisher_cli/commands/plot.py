"""The command `plot`."""

from collections.abc import Sequence

from fisher_cli.commands.executors import open_thread_executor
from fisher_cli.commands.frontend import Frontend
from fisher_cli.commands.inputs import (
    ModelSource,
    list_input_paths,
    open_model,
    validate_standard_input,
)
from fisher_cli.commands.plot_format import infer_plot_format
from fisher_cli.commands.result import CommandResult, attach_warnings
from fisher_cli.io.storage.outputs import open_outputs
from fisher_cli.options import FigureOutputOptions, PlotOptions, ReadOptions, Source, ThreadOptions
from fisher_cli.scoring.new_rows import create_model_inputs
from fisher_cli.scoring.plot_sample import sample_rows
lazy from fisher_cli.reporting.plots.canvas import StyledFigure
lazy from fisher_cli.reporting.plots.rows import plot_model, validate_plot_options

type DrawnFigure = StyledFigure  # as an annotation, the class itself would load matplotlib


class PlotResult(CommandResult):
    """The `figure` that was drawn."""

    figure: DrawnFigure


@attach_warnings
def run_plot(
    model_source: ModelSource,
    sources: Sequence[Source],
    *,
    options: PlotOptions,
    output_options: FigureOutputOptions,
    read_options: ReadOptions,
    thread_options: ThreadOptions,
    frontend: Frontend,
) -> PlotResult:
    """Draw the rows of `sources` on the axes of `model_source`, and write any output."""
    validate_standard_input(model_source, sources)
    plot_format = infer_plot_format(output_options.output, "output")
    model = open_model(model_source, sources)
    validate_plot_options(model, options)
    inputs = create_model_inputs(model, sources, read_options)
    input_paths = list_input_paths(model_source, inputs)
    with (
        open_thread_executor(inputs, thread_options, frontend) as executor,
        open_outputs(output_options.output, inputs=input_paths) as (plot_file,),
    ):
        sample = sample_rows(model, inputs, options.point_labels, executor)
        executor.report_progress("Drawing")
        figure = plot_model(
            model,
            sample.points,
            sample.has_predicted_labels,
            sample.is_training_data,
            options,
            sample.unknowns,
        )
        if plot_format:
            plot_file.write(figure.to_bytes(plot_format))
    return PlotResult(figure)
