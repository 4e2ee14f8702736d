"""Rendering options and commands as flags and as Python keywords."""

import shlex

import pytest

from fisher_cli.messages.syntax import COMMAND_LINE, PYTHON
from fisher_cli.messages.text import Command, Option, OptionList, Placeholder, join_texts

each_syntax = pytest.mark.parametrize("syntax", [COMMAND_LINE, PYTHON], ids=["flags", "python"])


@pytest.mark.parametrize(
    ("reference", "expected_flags", "expected_python"),
    [
        (Option("max_features"), "--max-features", "`max_features`"),
        (Option("kernel", True), "--kernel", "kernel=True"),
        (Option("header", False), "--no-header", "header=False"),
        (Option("seed", 0), "--seed 0", "seed=0"),
        (Option("pca", 1), "--pca 1", "pca=1"),
        (Option("pooling", 0.5), "--pooling 0.5", "pooling=0.5"),
        (Option("missing", "fill"), "--missing fill", "missing='fill'"),
        (Option("trust", "a b"), "--trust 'a b'", "trust='a b'"),
        (Option("na", ""), "--na ''", "na=''"),
        (Option("pca", (2, 5, 10)), "--pca 2,5,10", "pca=[2, 5, 10]"),
        (Option("folds", Placeholder("N")), "--folds N", "folds=N"),
        (
            Option("priors", {"a": 0.2, "b": 0.8}),
            "--priors a=0.2,b=0.8",
            "priors={'a': 0.2, 'b': 0.8}",
        ),
        (
            Option("cutoff", {Placeholder("CLASS"): Placeholder("P")}),
            "--cutoff CLASS=P",
            "cutoff={CLASS: P}",
        ),
        (Command("gen-data"), "`fisher gen-data`", "fisher_cli.gen_data()"),
        (
            Command("moments", (Option("quadratic", True),)),
            "`fisher moments --quadratic`",
            "fisher_cli.moments(quadratic=True)",
        ),
    ],
)
def test_reference_is_rendered_in_each_syntax(reference, expected_flags, expected_python):
    text = t"Use {reference} here."
    assert COMMAND_LINE.render(text) == f"Use {expected_flags} here."
    assert PYTHON.render(text) == f"Use {expected_python} here."


def test_option_list_repeats_a_flag_but_merges_a_keyword():
    options = (
        Option("na", "?"),
        Option("trust", "a b"),
        Option("na", ""),
        Option("na", "?"),
        Option("ignore_case", True),
    )
    text = t"{OptionList(options)}"
    assert COMMAND_LINE.render(text) == "--na '?' --trust 'a b' --na '' --ignore-case"
    assert PYTHON.render(text) == "na=['?', ''], trust='a b', ignore_case=True"


@pytest.mark.parametrize("value", ["it's", '"a"', "$HOME", "a\\b", "*", "--na", "é\t"])
def test_suggested_value_round_trips_through_the_shell_and_python(value):
    text = t"{OptionList((Option('na', value),))}"
    assert shlex.split(COMMAND_LINE.render(text)) == ["--na", value]
    assert eval(f"dict({PYTHON.render(text)})") == {"na": value}


@each_syntax
@pytest.mark.parametrize(
    "user_text", ["--na", "a--b.csv", "-C/--exclude", "`fisher fit --pca 2`", "pca=", "{pca}"]
)
def test_user_text_that_resembles_an_option_is_not_rewritten(syntax, user_text):
    assert syntax.render(user_text) == user_text
    assert syntax.render(t"Column {user_text} is empty.") == f"Column {user_text} is empty."


@each_syntax
def test_conversions_and_format_specifications_apply(syntax):
    assert syntax.render(t"{1234:,} {0.256:.1%} {'a'!r:>4}") == "1,234 25.6%  'a'"


def test_nested_and_joined_texts_keep_their_options():
    remedies = join_texts(" or ", [t"{Option('loo', True)}", "more rows", t"{Option('folds', 2)}"])
    text = t"Use {remedies}."
    assert COMMAND_LINE.render(text) == "Use --loo or more rows or --folds 2."
    assert PYTHON.render(text) == "Use loo=True or more rows or folds=2."
    assert PYTHON.render(join_texts(", ", [])) == ""
