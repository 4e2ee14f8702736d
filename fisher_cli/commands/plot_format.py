"""The image format that the path of a figure selects."""

import os

from fisher_cli.io.storage.outputs import resolve_output_path
from fisher_cli.options.values import reject_value

_FORMATS_BY_SUFFIX = {".png": "png", ".svg": "svg", ".pdf": "pdf", ".tif": "tiff", ".tiff": "tiff"}


def infer_plot_format(path: str | None, option_name: str = "plot") -> str | None:
    """Return the format for the suffix of `path`, or None if there is no `path`."""
    if path is None:
        return None
    path = resolve_output_path(path)
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in _FORMATS_BY_SUFFIX:
        reject_value(option_name, "a path that ends in .png, .svg, .pdf or .tiff", path)
    return _FORMATS_BY_SUFFIX[suffix]
