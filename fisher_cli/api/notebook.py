"""Display in a notebook."""

from fisher_cli.messages.syntax import PYTHON
from fisher_cli.reporting.document import render_template
from fisher_cli.reporting.page import Page


def render_notebook_html(page: Page) -> str:
    """Return `page` as an HTML fragment."""
    return render_template("notebook.html", PYTHON, page=page, anchors=None)
