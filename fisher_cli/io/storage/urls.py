"""The text of a URL: redacting its secrets, and finding its file name.

fsspec chains URLs with `::`, the innermost file first: `zip://rows.csv::https://host/all.zip`.
"""

import re

# A password may contain `/`, `?` or `@`, so after a colon that starts no port, everything up to an
# `@` is redacted. One slash is accepted, since pathlib collapses `//`.
_CREDENTIALS_PATTERN = re.compile(r"(:/+)(?:[^/?#:@\[]*:(?!:|\d+[/?#])[^@]*@(?:[^?#]*@)?|[^/?#]+@)")
_QUERY_PATTERN = re.compile(r"\?.*", re.DOTALL)
_FRAGMENT_PATTERN = re.compile(r"(https?:/[^#]*)#.*", re.DOTALL | re.IGNORECASE)


def redact_url(url: str) -> str:
    """Return `url` without its user, password, query and fragment, which can all be secrets."""
    url = _CREDENTIALS_PATTERN.sub(r"\1***@", url)
    url = _QUERY_PATTERN.sub("", url)
    return _FRAGMENT_PATTERN.sub(r"\1", url)


def redact_argument(text: str) -> str:
    """Return the argument `text`, redacted if it is a URL."""
    return redact_url(text) if ":/" in text else text


def redact_urls_in_text(text: str) -> str:
    """Return `text` with each URL in it redacted."""
    return re.sub(r"\w+://\S*[^\s'\".,:)]", lambda match: redact_url(match[0]), text)


def get_url_file_name(url: str) -> str:
    """Return the base name of the innermost file of `url`."""
    links = redact_url(url).replace("***@", "").split("::")
    paths = (link.partition("://")[2] for link in links)
    return next(filter(None, paths), links[-1]).rpartition("/")[2]
