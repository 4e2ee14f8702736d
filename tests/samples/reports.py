"""Running `fisher report`, and parsing the page that it writes."""

from html.parser import HTMLParser
from pathlib import Path

import numpy as np
from helpers import run_fisher
from markdown_it import MarkdownIt

ALL_CHECKS_PASSED = "No diagnostic check found a problem"
PRIORS_ADVICE = "to detect the minority class"


class ParsedReport(HTMLParser):
    """The tags and links of an HTML page, and its text and table rows by heading."""

    def __init__(self, source):
        super().__init__()
        self.source = source
        self.tags = set()
        self.links = []
        self.texts = {}
        self.tables = {}
        self._tag = ""
        self._heading = ""
        self.feed(source)

    @property
    def overview(self):
        return self.texts["The answer"]

    def handle_starttag(self, tag, attributes):
        self._tag = tag
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        if tag == "tr":
            self.tables.setdefault(self._heading, []).append([])
        if tag in ("td", "th"):
            self.tables[self._heading][-1].append("")

    def handle_endtag(self, tag):
        self._tag = ""

    def handle_data(self, data):
        if self._tag in ("h2", "h3"):
            self._heading = data
        elif self._tag in ("td", "th"):
            self.tables[self._heading][-1][-1] += data
        else:
            self.texts[self._heading] = self.texts.get(self._heading, "") + data

    def get_matrix(self, heading):
        """Return the numbers of the table under `heading`, without its row and column names."""
        rows = self.tables[heading][1:]
        return np.array([[float(cell.strip("%")) for cell in row[1:]] for row in rows])


def read_report(path):
    """Parse the HTML or Markdown report at `path`."""
    text = Path(path).read_text()
    return ParsedReport(MarkdownIt().enable("table").render(text) if path.endswith(".md") else text)


def run_report(*arguments, output="report.html", **options):
    """Run `fisher report`, and parse its `output`. `options` are those of `run_fisher`."""
    run_fisher("report", *arguments, "-o", output, **options)
    return read_report(output)


def assert_report_has_scores(report, scores):
    """Assert that `report` shows `scores`, the output of `fisher evaluate --json`."""
    low, high = scores["accuracy_interval"]
    assert f"{scores['accuracy']:.1%} (95% interval {low:.1%} to {high:.1%})" in report.overview
    assert f"would give {scores['baseline']:.1%}" in report.overview
    assert report.get_matrix("Confusion matrix").tolist() == scores["confusion"]
    assert report.tables["By class"][1:] == [
        [
            name,
            f"{class_scores['rows']:.0f}",
            f"{class_scores['precision']:.1%}",
            f"{class_scores['recall']:.1%}",
            f"{class_scores['f1']:.3f}",
        ]
        for name, class_scores in scores["per_class"].items()
    ]
