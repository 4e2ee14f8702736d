"""Recognising an input that is JSON, as a model or a moments file is."""

import re

_OBJECT_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')


def is_json_object_prefix(prefix: bytes) -> bool:
    """Return whether `prefix`, the first bytes of an input, opens a JSON object with a key."""
    return _OBJECT_START.match(prefix) is not None
