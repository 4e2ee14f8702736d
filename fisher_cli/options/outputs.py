"""The options that name a command's output files.

An `output` of None means that nothing is written, and the caller uses the command's result. The
command line passes `-` for standard output instead.
"""

from typing import Any, override

from fisher_cli.messages.errors import check_usage
from fisher_cli.messages.text import Option
from fisher_cli.options.declaration import OptionGroup, declare_option
from fisher_cli.options.plot import DPI_OPTION, SIZE_OPTION, PlotOptions
from fisher_cli.options.values import FilePath, Switch

_JSON_OPTION: Any = declare_option(Switch(), "Write the report as JSON.")


class OutputOptions(OptionGroup):
    """The main output of a command."""

    output: str | None = declare_option(
        FilePath(), "Write to this file, atomically.", short_flag="-o"
    )


class OutputAndPlotOptions(OutputOptions):
    """The main output of a command, and a figure."""

    plot: str | None = declare_option(FilePath(), "Write a figure: .png, .svg, .pdf or .tiff.")
    size: str | None = SIZE_OPTION
    dpi: int | None = DPI_OPTION

    @override
    def _validate_combinations(self) -> None:
        for name in ("size", "dpi"):
            is_valid = self.plot or getattr(self, name) is None
            check_usage(is_valid, "missing-option", t"{Option(name)} needs {Option('plot')}.")
        if self.size:
            self.get_plot_options()  # which checks the number of pixels before any work is done

    def get_plot_options(self) -> PlotOptions:
        """Return the options of the figure. Its scale is that of a printed rule."""
        return PlotOptions(size=self.size, dpi=self.dpi, uses_projection_scale=True)


class EvaluateOutputOptions(OutputAndPlotOptions):
    """The outputs of `evaluate`."""

    json: bool = _JSON_OPTION


class CheckOutputOptions(OutputOptions):
    """The output of `check`."""

    json: bool = _JSON_OPTION


class ScoringOutputOptions(OutputAndPlotOptions):
    """The outputs of `project` and `predict`."""

    output_dir: str | None = declare_option(
        FilePath(), "Write one file for each input to this directory.", metavar="DIR"
    )

    @override
    def _validate_combinations(self) -> None:
        super()._validate_combinations()
        if self.output_dir and (self.output or self.plot):
            self._reject_combination("output_dir", "output" if self.output else "plot")


class FigureOutputOptions(OptionGroup):
    """The output of `plot`."""

    output: str | None = declare_option(
        FilePath(), "The figure: .png, .svg, .pdf or .tiff.", short_flag="-o", is_required=True
    )
