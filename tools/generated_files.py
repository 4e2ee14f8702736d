"""Writing a generated file, or checking that it is up to date."""

import argparse
import sys
from pathlib import Path


def write_or_check(path: Path, content: str, description: str | None) -> None:
    """Write `content` to `path` or, with the flag `--check`, exit with status 1 if they differ."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--check", action="store_true", help="compare instead of writing")
    if not parser.parse_args().check:
        path.write_text(content, encoding="utf-8")
    elif path.read_text(encoding="utf-8") != content:
        sys.exit(f"{path} is out of date. Run `make format`.")
