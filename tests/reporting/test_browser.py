"""HTML reports, rendered in Chromium."""

import shutil
from pathlib import Path

import pytest
from helpers import IRIS, get_shared_path, make_blobs, make_rings, run_fisher, write_file
from playwright.sync_api import sync_playwright

PHONE_WIDTH = 360
LARGE_PHONE_WIDTH = 390
DESKTOP_WIDTH = 1280
# An A4 page inside its margins, in CSS pixels.
PAPER_WIDTH = 673
MARKUP_NAMES = ["<script>alert(1)</script>", "{{x}}", "$a$ a|b", "a_long_name_" * 12]
SPECTRA_FLAGS = ["--transpose", "-l", "Wavenumbers", "-C", "Group Code:"]
ARGUMENT_FACTORIES = {
    "markup in names": lambda: [write_file("odd.csv", make_rows_with_markup())],
    "kernel": lambda: [
        write_file("rings.csv", make_rings()),
        "--kernel",
        "--bandwidth",
        1,
        "--ridge",
        1,
    ],
    "many classes": lambda: [write_file("many.csv", make_blobs(600, 12, 40))],
    "new rows": lambda: [IRIS, "--model", write_file("model.json", run_fisher("fit", IRIS).text)],
    "penguins": lambda: [get_shared_path("data/penguins.csv"), "-l", "species"],
    "credit": lambda: [get_shared_path("data/german_credit.csv"), "-l", "risk"],
    "khan": lambda: [get_shared_path("data/khan_train.csv"), "-l", "y"],
    "vowel": lambda: [get_shared_path("data/vowel_train.csv"), "-l", "y"],
    "coffee": lambda: [get_shared_path("data/as-found/coffee-spectra.csv"), *SPECTRA_FLAGS],
}


def make_rows_with_markup():
    frame = make_blobs(160, classes=4).set_axis([*MARKUP_NAMES, "label"], axis=1)
    return frame.replace({"label": {f"c{k}": name for k, name in enumerate(MARKUP_NAMES)}})


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("Chromium is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def measure_overflow(page, width):
    """Return the pixels by which `page` is wider than a viewport of `width`."""
    page.set_viewport_size({"width": width, "height": 800})
    return page.evaluate("document.documentElement.scrollWidth") - width


@pytest.mark.slow
@pytest.mark.parametrize("name", ARGUMENT_FACTORIES)
def test_report_loads_without_requests_errors_or_horizontal_overflow(browser, name):
    run_fisher("report", *ARGUMENT_FACTORIES[name](), "-o", "report.html")
    url = Path("report.html").resolve().as_uri()
    requests = []
    errors = []
    with browser.new_page() as page:
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        assert requests == [url]
        assert not errors
        image_widths = page.evaluate("[...document.images].map(i => i.naturalWidth)")
        assert len(image_widths) >= 3
        assert all(image_widths)
        assert measure_overflow(page, DESKTOP_WIDTH) == 0
        assert measure_overflow(page, PHONE_WIDTH) == 0
        page.emulate_media(media="print")
        assert measure_overflow(page, PAPER_WIDTH) == 0


@pytest.fixture
def wide_page(browser):
    """Yield a page with the report on two classes of 14 features, whose covariance is wide."""
    frame = make_blobs(300, 14, 2, separation=0.4).assign(id=lambda f: "s" + f.index.astype(str))
    run_fisher("report", write_file("rows.csv", frame), "-o", "report.html")
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.goto(Path("report.html").resolve().as_uri())
        yield page


@pytest.mark.slow
def test_wide_table_is_copied_whole_and_is_split_only_in_print(wide_page):
    selector = "#table-pooled-within-class-covariance"
    wide_page.evaluate(
        """selector => {
            const start = document.querySelector(selector);
            const end = [...document.querySelectorAll("h3")].find(
                heading => start.compareDocumentPosition(heading) & Node.DOCUMENT_POSITION_FOLLOWING
            );
            getSelection().setBaseAndExtent(start, 0, end, 0);
        }""",
        selector,
    )
    wide_page.keyboard.press("ControlOrMeta+C")
    text = wide_page.evaluate("navigator.clipboard.readText()")
    assert [len(line.split("\t")) for line in text.strip().splitlines()] == [15] * 15
    html = wide_page.evaluate(
        "navigator.clipboard.read().then(([item]) => item.getType('text/html')).then(b => b.text())"
    )
    assert html.count("<table") == 1

    wide_page.emulate_media(media="print")
    assert not wide_page.is_visible(selector)
    assert wide_page.is_visible(f"{selector} + .print-only + .print-only table")


@pytest.mark.slow
def test_every_table_is_listed_with_a_link(wide_page):
    targets = wide_page.evaluate("[...document.querySelectorAll('details a')].map(a => a.hash)")
    assert len(set(targets)) == wide_page.locator("table:visible").count()
    assert all(wide_page.locator(f"{target} > table").count() == 1 for target in targets)


@pytest.mark.slow
def test_figures_stack_and_the_main_tables_fit_on_a_phone(wide_page):
    wide_page.set_viewport_size({"width": LARGE_PHONE_WIDTH, "height": 800})
    boxes = [image.bounding_box() for image in wide_page.locator("img").all()]
    assert len(boxes) == 6
    assert all(box["width"] > 340 for box in boxes)
    names = ["scores", "by-class", "assumptions", "strongest-features", "confidently-misclassified"]
    for name in names:
        box = wide_page.locator(f"#table-{name} table").bounding_box()
        assert box["x"] + box["width"] <= LARGE_PHONE_WIDTH, name
