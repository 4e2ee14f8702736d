"""The examples in the docs run, their links resolve, and the docs cover every flag."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from helpers import ROOT, run_fisher

from fisher_cli.cli.app import create_app

DOCS_DIRECTORY = ROOT / "docs"
PAGES = [
    ROOT / "README.md",
    *sorted(DOCS_DIRECTORY.glob("*.md")),
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
]
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "MAKEFLAGS": "",
}


def extract_code_blocks(page, language):
    """Return the concatenated code blocks of `page` that are tagged with `language`."""
    pattern = rf"^```{language}\n(.*?)^```"
    return "\n".join(re.findall(pattern, page.read_text(), re.DOTALL | re.MULTILINE))


def list_anchors(page):
    """Return the anchor that GitHub generates for each heading of `page`."""
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def run_command(*command):
    return subprocess.run(
        command, env=ENVIRONMENT, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )


def run_bash(script):
    """Run `script` with `pipefail`. `head` drains its input, so that no writer gets SIGPIPE."""
    head_function = 'head() { command head "$@"; cat > /dev/null; }\n'
    return run_command("bash", "-e", "-o", "pipefail", "-c", head_function + script)


def assert_success(process):
    assert process.returncode == 0, process.stderr
    assert "error:" not in process.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "language"),
    [
        (page, language)
        for page in PAGES
        for language in ("sh", "python")
        if extract_code_blocks(page, language)
        and not extract_code_blocks(page, "make")  # batch.md has its own test
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_examples_run_without_errors(page, language):
    os.symlink(ROOT / "sample_data", "sample_data")
    code = extract_code_blocks(page, language)
    process = run_bash(code) if language == "sh" else run_command(sys.executable, "-c", code)
    assert_success(process)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if extract_code_blocks(page, "shell-session")],
    ids=lambda page: page.name,
)
def test_commands_print_the_documented_output(page):
    os.symlink(ROOT / "sample_data", "sample_data")
    transcript = extract_code_blocks(page, "shell-session")
    preamble, *steps = re.split(r"^\$ ", transcript, flags=re.MULTILINE)
    assert steps
    assert not preamble
    for step in steps:
        command, _, expected = step.partition("\n")
        process = run_bash(f"({command}) 2>&1")
        pattern = ".*".join(re.escape(part.strip()) for part in expected.split("...\n"))
        assert process.returncode == 0, process.stdout
        assert re.fullmatch(pattern, process.stdout.strip(), re.DOTALL), process.stdout


@pytest.mark.slow
def test_batch_makefile_rebuilds_incrementally_scores_new_rows_and_gates_the_model():
    page = DOCS_DIRECTORY / "batch.md"
    assert_success(run_bash(extract_code_blocks(page, "sh")))
    Path("Makefile").write_text(extract_code_blocks(page, "make"))
    assert run_command("make", "-j").stdout.count("fisher moments") == 3
    initial_model = Path("model.json").read_text()
    assert "[1002,999,999]" in initial_model

    run_fisher("gen-data", "gaussian", "--seed", 7, "-o", "days/2.csv")
    make_output = run_command("make", "-j").stdout
    assert re.findall(r"fisher moments.*?(days/\S+)", make_output) == ["days/2.csv"]
    updated_model = Path("model.json").read_text()
    assert updated_model != initial_model

    os.mkdir("incoming")
    Path("incoming/a.csv").write_text("x1,x2,x3,x4\n" + "5,,0.5,1\n" * 30)
    rows = run_fisher("gen-data", "gaussian", "--seed", 9).frame
    rows.assign(x2=rows.x2.mask(rows.index < 30)).to_csv("incoming/b.csv", index=False)
    assert "Drift check failed" in run_command("make", "-k", "nightly").stderr
    assert "Drifted from" in Path("checks/a.html").read_text()
    assert os.listdir("scored") == ["b.csv"]
    assert ",,\n" not in Path("scored/b.csv").read_text()

    run_fisher("gen-data", "gaussian", "--separation", 0, "-o", "test.csv")
    run_fisher("gen-data", "gaussian", "--seed", 8, "-o", "days/4.csv")
    assert "Quality gate failed" in run_command("make", "-j").stderr
    assert Path("model.json").read_text() == updated_model


def test_documented_flags_equal_the_declared_flags():
    commands = typer.main.get_command(create_app([])).commands.values()
    declared_flags = {
        name
        for command in commands
        for parameter in command.params
        for name in parameter.opts + parameter.secondary_opts
        if name.startswith("-")
    }
    text = "".join(
        (DOCS_DIRECTORY / f"{page}.md").read_text()
        for page in ("commands", "input", "tables", "choosing", "plots", "report")
    )
    documented_flags = set(re.findall(r"(?<=[` /[])(?:--[a-z][a-z1-]*|-[A-Za-z]\b)", text))
    assert documented_flags - {"--help", "--install-completion"} == declared_flags


@pytest.mark.parametrize("page", ["method.md", "architecture.md"])
def test_code_links_name_a_definition_in_the_linked_file(page):
    text = (DOCS_DIRECTORY / page).read_text()
    links = re.findall(r"\[`(?:\w+\.)?(\w+)`\]\((\S+\.py)\)", text)
    assert len(links) > 10
    for name, path in links:
        source = (DOCS_DIRECTORY / path).read_text()
        # A function, a class or a type alias, or else a module-level variable.
        pattern = rf"^ *(def|class|type) {name}\b|^{name}\b"
        assert re.search(pattern, source, re.MULTILINE), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_linked_files_exist(page):
    targets = re.findall(r"\]\(([^)#:]+)[#)]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_linked_headings_exist(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#([^)]+)\)", page.read_text()):
        assert anchor in list_anchors(page.parent / path if path else page)


def test_benchmark_imports_of_fisher_cli_resolve():
    imports = [
        node
        for path in (ROOT / "benchmarks").glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("fisher_cli")
    ]
    assert imports
    for node in imports:
        exec(ast.unparse(node), {})
