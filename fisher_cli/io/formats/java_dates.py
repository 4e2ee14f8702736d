"""Dates in the patterns of Java's SimpleDateFormat, which ARFF uses."""

import re
from typing import Any

import pandas as pd

_TOKEN = re.compile(r"'[^']*'|([A-Za-z])\1*|%")
_DIRECTIVES = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A", "''": "'", "%": "%%"}
_DIRECTIVES_BY_LETTER = dict(zip("yMdDHhmsSaEZXz", "YmdjHIMSfpazzZ", strict=True))


def parse_java_dates(texts: Any, pattern: str) -> Any:
    """Parse the pandas array `texts` as datetimes in `pattern`. Return it unchanged on failure."""
    try:
        directives = _TOKEN.sub(_convert_token, pattern)
        times = pd.to_datetime(texts, format=directives, utc="%z" in directives.lower())
    except KeyError, ValueError:
        return texts
    # Without a year in `pattern`, pandas would assume 1900.
    return times.array if "%y" in directives.lower() else texts


def _convert_token(match: re.Match[str]) -> str:
    if (token := match[0]) in _DIRECTIVES:
        return _DIRECTIVES[token]
    return f"%{_DIRECTIVES_BY_LETTER[match[1]]}" if match[1] else token[1:-1].replace("%", "%%")
