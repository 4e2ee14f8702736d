"""The conventions for messages, checked on the syntax tree of every module."""

import ast
import inspect
import re
from collections import defaultdict
from functools import cache

import pytest
from helpers import ROOT

import fisher_cli
from fisher_cli import options
from fisher_cli.options.estimator import ESTIMATOR_DECLARATIONS
from fisher_cli.options.values import Switch

PACKAGE_DIRECTORY = ROOT / "fisher_cli"
# Released file formats contain these strings.
SAVED_FLAG_STRINGS = {("model/persistence/moments_file.py", "the key of --join")}
STRUCTURED_FACTORIES = {"Option", "OptionList", "Command", "Placeholder", "join_texts"}


@cache
def parse_modules():
    """Return the nodes of each module, by its path in the package."""
    return {
        path.relative_to(PACKAGE_DIRECTORY).as_posix(): list(ast.walk(ast.parse(path.read_bytes())))
        for path in sorted(PACKAGE_DIRECTORY.rglob("*.py"))
    }


def find_nodes(node_class):
    return [
        (path, node)
        for path, nodes in parse_modules().items()
        for node in nodes
        if isinstance(node, node_class)
    ]


def get_callee_name(node):
    return ast.unparse(node.func) if isinstance(node, ast.Call) else None


def find_calls(name):
    return [(path, call) for path, call in find_nodes(ast.Call) if get_callee_name(call) == name]


def list_string_literals(expression):
    """Return the literal strings that `expression` can evaluate to."""
    match expression:
        case ast.Constant(str(text)):
            return [text]
        case ast.IfExp(body=body, orelse=alternative):
            return list_string_literals(body) + list_string_literals(alternative)
    return []


def list_declarations():
    groups = [group for group in vars(options).values() if hasattr(group, "declarations")]
    declarations = [declaration for group in groups for declaration in group.declarations.values()]
    return [*declarations, *ESTIMATOR_DECLARATIONS.values()]


def iter_referenced_nodes(path, expression):
    """Yield the nodes of `expression`, and of each value that `path` assigns to a name in it."""
    names = {node.id for node in ast.walk(expression) if isinstance(node, ast.Name)}
    yield from ast.walk(expression)
    for node in parse_modules()[path]:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in names:
            yield from ast.walk(node.value)


def is_structured(expression):
    """Return whether `expression` can create a t-string or a reference."""
    if isinstance(expression, ast.IfExp):
        return is_structured(expression.body) or is_structured(expression.orelse)
    return (
        isinstance(expression, ast.TemplateStr)
        or get_callee_name(expression) in STRUCTURED_FACTORIES
    )


def find_structured_names(nodes):
    """Return the variables and parameters among `nodes` that can hold a t-string or a reference."""
    names = set()
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) if is_structured(value):
                names.add(name)
            case ast.arg(name, ast.Name("Text" | "Template" | "Option" | "Command")):
                names.add(name)
    return names


def find_code_indices():
    """Return the indices of the parameter `code`, by the name of a function or a class."""
    indices = defaultdict(set)
    for _, function in find_nodes(ast.FunctionDef):
        names = [argument.arg for argument in function.args.args if argument.arg != "self"]
        if "code" in names:
            indices[function.name].add(names.index("code"))
    for _, definition in find_nodes(ast.ClassDef):
        names = [node.target.id for node in definition.body if isinstance(node, ast.AnnAssign)]
        if "code" in names:
            indices[definition.name].add(names.index("code"))
    # Each subclass of `FisherError` takes the code first.
    error_names = ["FisherError"]
    for name in error_names:
        indices[name].add(0)
        error_names += [
            definition.name
            for _, definition in find_nodes(ast.ClassDef)
            if name in map(ast.unparse, definition.bases)
        ]
    del indices["__init__"]
    return indices


def find_codes():
    """Return each literal code that is passed as an argument or assigned to `code`."""
    indices = find_code_indices()
    expressions = [node.value for _, node in find_nodes(ast.keyword) if node.arg == "code"]
    for _, assignment in find_nodes(ast.Assign):
        if ast.unparse(assignment.targets[0]) == "code":
            expressions.append(assignment.value)
    # A function without a code can have the name of one in another module.
    functions_without_code = {
        (path, function.name)
        for path, function in find_nodes(ast.FunctionDef)
        if "code" not in [argument.arg for argument in function.args.args]
    }
    for path, call in find_nodes(ast.Call):
        name = get_callee_name(call)
        if (path, name) in functions_without_code:
            continue
        for index in indices.get(name.rpartition(".")[2], ()):
            expressions += call.args[index : index + 1]
    return {code for expression in expressions for code in list_string_literals(expression)}


@pytest.mark.slow
def test_only_the_command_line_and_saved_formats_have_literal_flags():
    docstrings = {statement.value for _, statement in find_nodes(ast.Expr)}
    strings_with_flags = {
        (path, text)
        for path, node in find_nodes(ast.Constant)
        if not path.startswith("cli/") and node not in docstrings
        for text in list_string_literals(node)
        if re.search("--[a-z]", text)
    }
    assert strings_with_flags == SAVED_FLAG_STRINGS


def test_every_referenced_option_is_declared():
    names = {
        name for _, call in find_calls("Option") for name in list_string_literals(call.args[0])
    }
    assert {"missing", "max_features"} <= names
    assert names - {declaration.name for declaration in list_declarations()} == set()


def test_only_switches_are_referenced_with_a_boolean():
    value_types = {declaration.name: declaration.value_type for declaration in list_declarations()}
    invalid_references = []
    for path, call in find_calls("Option"):
        match call.args:
            case [ast.Constant(name), ast.Constant(bool(value))]:
                value_type = value_types[name]
                if not (isinstance(value_type, Switch) and (value or value_type.is_negatable)):
                    invalid_references.append(f"{path}:{call.lineno}")
    assert invalid_references == []


@pytest.mark.slow
def test_no_f_string_interpolates_a_reference_or_a_t_string():
    constant_names = {
        name
        for _, module in find_nodes(ast.Module)
        for name in find_structured_names(module.body)
        if name.isupper()
    }
    assert constant_names
    invalid_interpolations = set()
    for path, scope in find_nodes(ast.Module | ast.FunctionDef):
        nodes = list(ast.walk(scope))
        local_names = find_structured_names(nodes) if isinstance(scope, ast.FunctionDef) else set()
        invalid_interpolations |= {
            f"{path}:{node.lineno}"
            for node in nodes
            if isinstance(node, ast.FormattedValue)
            and (
                is_structured(node.value) or ast.unparse(node.value) in constant_names | local_names
            )
        }
    assert invalid_interpolations == set()


@pytest.mark.slow
def test_every_code_is_kebab_case():
    codes = find_codes()
    assert {
        "unknown-column",
        "excluded-columns",
        "level-variants",
        "too-few-axes",
        "nul-byte",
    } <= codes
    assert {
        code for code in codes if not re.fullmatch("[a-z][a-z0-9]*(-[a-z0-9]+)*", code)
    } == set()


@pytest.mark.parametrize("function_name", [name for name in fisher_cli.__all__ if name.islower()])
def test_options_of_a_referenced_command_are_keywords_of_its_function(function_name):
    keywords = inspect.signature(getattr(fisher_cli, function_name)).parameters
    invalid_references = [
        f"{path}:{call.lineno}: {function_name}() has no keyword {name!r}"
        for path, call in find_calls("Command")
        if call.args[0].value.replace("-", "_") == function_name
        for node in iter_referenced_nodes(path, call)
        if get_callee_name(node) == "Option"
        for name in list_string_literals(node.args[0])
        if name not in keywords
    ]
    assert invalid_references == []


def test_every_referenced_command_has_a_function():
    names = {call.args[0].value.replace("-", "_") for _, call in find_calls("Command")}
    assert "evaluate" in names
    assert names <= set(fisher_cli.__all__)
