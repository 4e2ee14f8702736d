"""A program that reads one file with pyreadstat, which can crash on a damaged one.

Its arguments are pickled on standard input. Its result or exception is pickled on standard output.
"""

import pickle
import sys
from io import BytesIO
from typing import Any

lazy import numpy as np
lazy import pyreadstat


def read_columns(
    function_name: str, data: bytes, max_cells: int | None, keywords: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the columns and metadata from pyreadstat's `function_name`, called with `keywords`.

    No columns are returned if `max_cells` is None, or if `data` declares more cells than that.
    """
    read = getattr(pyreadstat, function_name)
    keywords |= {"output_format": "dict", "disable_datetime_conversion": True}
    columns, metadata = read(BytesIO(data), metadataonly=True, **keywords)
    max_rows = (max_cells or 0) // max(metadata.number_columns, 1)
    if max_cells is None or (metadata.number_rows or 0) > max_rows:
        return {}, vars(metadata)
    # A file need not declare its row count.
    row_limit = 0 if metadata.number_rows else max_rows + 1
    columns, metadata = read(BytesIO(data), row_limit=row_limit, **keywords)
    for name, stored_type in metadata.readstat_variable_types.items():
        if stored_type != "string":
            columns[name] = np.array(columns[name], float)
    return columns, vars(metadata)


if __name__ == "__main__":
    sys.modules["pandas"] = None  # type: ignore[assignment]  # pyreadstat would import it, unused
    try:
        result: object = read_columns(*pickle.load(sys.stdin.buffer))
    except Exception as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)
