"""Subclasses of rdata's parser and converter, with a fast path for strings.

Without it, a text column takes several times as long as the rest of a fit.
"""

import os
import re
import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, override

import numpy as np
from rdata.conversion import SimpleConverter
from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, RObjectType, parse_data
from rdata.parser._parser import RObjectInfo
from rdata.parser._xdr import ParserXDR

_XDR_START = re.compile(rb"(?:RDX[23]\n)?X\n")
_CODE_TYPES = (RObjectType.CLO, RObjectType.ENV, RObjectType.BCODE, RObjectType.LANG)
_STRING_HEADER = struct.Struct(">ii")  # the flags and the length


class ClassedObject(NamedTuple):
    """An R object's `value` with its `attributes`, which include its S3 classes."""

    value: Any
    attributes: Mapping[str, Any]

    def has_class(self, name: str) -> bool:
        """Return whether the object inherits from the class `name`."""
        return name in list(self.attributes.get("class", ()))

    def get_list(self, name: str) -> list[Any]:
        """Return the attribute `name` as a list, which is empty if the attribute is absent."""
        return list(np.asarray(self.attributes.get(name, ())).tolist())


def parse_r_data(data: bytes) -> RData:
    """Parse the decompressed contents of an `.rds` or `.rda` file."""
    if not (header_match := _XDR_START.match(data)):
        return parse_data(data)
    contents = memoryview(data)[header_match.end() :]
    return _Parser(
        contents, expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP
    ).parse_all()


def create_converter(encoding: str) -> Callable[[RObject], Any]:
    """Return a function that converts a parsed object. Strings default to `encoding`."""
    return _Converter(_Constructors(), default_encoding=encoding).convert


class _Parser(ParserXDR):
    """A parser that reuses the decoded flags of earlier strings in the same vector."""

    @override
    def _parse_vector_value(
        self, reference_list: Any, bytecode_rep_list: Any = None
    ) -> list[RObject]:
        item_count = self.parse_int()
        file = self.file
        items: list[RObject] = []
        info_by_flags: dict[int, RObjectInfo] = {}
        for _ in range(item_count):
            header = file.read(_STRING_HEADER.size)
            flags, length = _STRING_HEADER.unpack(header.ljust(_STRING_HEADER.size))
            if (info := info_by_flags.get(flags)) and length >= 0:
                items.append(RObject(info, file.read(length), None))
                continue
            file.seek(-len(header), os.SEEK_CUR)
            item = self.parse_R_object(reference_list, bytecode_rep_list)
            items.append(item)
            if item.info.type is RObjectType.CHAR and not item.info.attributes:
                info_by_flags[flags] = item.info
        return items


class _Converter(SimpleConverter):
    """A converter that decodes ASCII strings directly, and skips code objects."""

    @override
    def _convert_next(self, data: Any) -> Any:
        value = data.value
        if type(value) is bytes and value.isascii():
            return value.decode()
        # A frame's attributes can hold code objects, and rdata fails on some of them.
        if data.info.type in _CODE_TYPES:
            return None
        return super()._convert_next(data)


class _Constructors(dict[Any, Any]):
    """A mapping from every R class to `ClassedObject`, so that attributes are preserved."""

    @override
    def get(self, key: Any, default: Any = None) -> Any:
        return ClassedObject
