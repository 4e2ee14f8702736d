"""The base classes of records, and the protocol of results that merge."""

from abc import ABCMeta
from collections.abc import Iterable
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Protocol, Self, dataclass_transform

from msgspec import Struct, StructMeta, field

if TYPE_CHECKING:  # mypy checks the keywords of this one against the record's fields
    from dataclasses import replace
else:
    from copy import replace

__all__ = ["Mergeable", "MutableRecord", "Record", "RecordMeta", "field", "merge_all", "replace"]


@dataclass_transform(field_specifiers=(field,))
class _MutableRecordMeta(StructMeta, ABCMeta):
    """Lets a record implement an abstract base class."""


@dataclass_transform(field_specifiers=(field,), frozen_default=True)
class RecordMeta(StructMeta, ABCMeta):
    """Also tells type checkers that a record is immutable."""


class Record(Struct, metaclass=RecordMeta, frozen=True, eq=False, dict=True):
    """An immutable record, compared by identity unless a subclass passes `eq=True`.

    Defining one is over ten times as fast as defining a dataclass, which matters for the start-up
    time of small jobs. `dict=True` is for `functools.cached_property`.
    """


class MutableRecord(Struct, metaclass=_MutableRecordMeta, eq=False, dict=True):
    """A record whose fields can be assigned."""


class Mergeable(Protocol):
    """A summary of some rows. `left + right` summarises the rows of `left`, then those of `right`.

    Merging is associative up to rounding, so blocks can be summarised on threads or on a cluster.
    """

    def __add__(self, other: Self, /) -> Self: ...


def merge_all[Summary: Mergeable](summaries: Iterable[Summary]) -> Summary:
    """Merge one or more `summaries`, in order."""
    return reduce(add, summaries)
