"""Annotations are evaluated on demand, by `inspect` and by documentation tools."""

import inspect
import pkgutil
from importlib import import_module
from typing import TypeAliasType

import pytest

import fisher_cli
from fisher_cli import api

MODULE_NAMES = [module.name for module in pkgutil.iter_modules(api.__path__, "fisher_cli.api.")]


@pytest.mark.parametrize("name", [*MODULE_NAMES, "fisher_cli.sklearn.estimator"])
def test_every_annotation_evaluates(name):
    members = [member for _, member in inspect.getmembers(import_module(name))]
    definitions = [member for member in members if getattr(member, "__module__", None) == name]
    methods = [m for cls in definitions if inspect.isclass(cls) for m in vars(cls).values()]
    assert definitions
    for member in [*definitions, *methods]:
        if isinstance(member, TypeAliasType):
            assert member.__value__
        elif inspect.isfunction(member) or inspect.isclass(member):
            assert isinstance(inspect.get_annotations(member), dict)


def test_a_public_class_has_a_signature():
    assert inspect.signature(fisher_cli.Scores).parameters
