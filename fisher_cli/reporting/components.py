"""The description and the tables of a model's principal or PLS components."""

from typing import Any

import numpy as np

from fisher_cli.messages.formatting import pluralize
from fisher_cli.messages.quantities import (
    to_fixed,
    to_percent,
)
from fisher_cli.model.fitted import FittedModel
from fisher_cli.reporting.page import Heading, Page, TextTable
from fisher_cli.stats.components import ComponentSummary

_NOUNS = {"pca": "principal component", "pls": "PLS component"}
_NAME_PREFIXES = {"pca": "PC", "pls": "PLS"}
_VIP_NOTE = (
    "VIP is a feature's weight in the components, each weighted by the class variance that it "
    "explains. Its mean square is 1, so some features exceed 1 even in pure noise."
)


def describe_components(components: ComponentSummary) -> str:
    """Return the number and the kind of `components`, as in `3 PLS components`."""
    return pluralize(components.count, _NOUNS[components.method])


def list_component_records(components: ComponentSummary) -> list[dict[str, Any]]:
    """Return each component's name and proportions of variance, as far as they are known."""
    if (ratios := components.variance_ratios) is None:
        return []
    columns = {"variance_ratio": ratios, "cumulative_variance_ratio": ratios.cumsum()}
    if components.class_variance_ratios is not None:
        columns["class_variance_ratio"] = components.class_variance_ratios
    return [
        {
            "component": f"{_NAME_PREFIXES[components.method]}{index + 1}",
            **{key: float(values[index]) for key, values in columns.items()},
        }
        for index in range(components.count)
    ]


def build_components_page(model: FittedModel, max_rows: int) -> Page:
    """Return up to `max_rows` components with their variance and, for PLS, the highest VIPs."""
    components = model.diagnostics.components
    if components is None or not (records := list_component_records(components)):
        return []
    title = f"The {describe_components(components)}"
    if len(records) > max_rows:
        title += f" (the first {max_rows - 1} and the last)"
        records = [*records[: max_rows - 1], records[-1]]
    rows = [[name, *map(to_percent, ratios)] for name, *ratios in map(dict.values, records)]
    header = ["component", "feature variance", "cumulative", "class variance (training)"]
    page: Page = [Heading(title), TextTable(header[: len(rows[0])], rows, name="Components")]
    if (vip := components.vip) is not None:
        names = model.encoder.feature_names
        rows = [[names[j], to_fixed(vip[j])] for j in np.argsort(-vip, kind="stable")[:max_rows]]
        title = "Variable importance in projection (VIP)"
        if len(rows) < len(vip):
            title += f": the highest {len(rows)} of {len(vip):,}"
        page += [Heading(title), TextTable(["feature", "VIP"], rows, name="VIP"), _VIP_NOTE]
    return page
