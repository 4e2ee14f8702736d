"""Literals, expressions and queries in the SQL dialect that SQLite and DuckDB share."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from itertools import batched

# The select list of one common table expression: each column's SQL, by its alias.
type SelectList = dict[str, str]

# SQLite rejects expressions nested deeper than 1,000, and a plain sum nests once for each term.
_MAX_TERMS_PER_GROUP = 30


def format_sql_number(value: float) -> str:
    """Return `value` with an exponent, which makes it a float and not a fixed-point decimal."""
    text = repr(float(value))
    return text if "e" in text else f"{text}e0"


def quote_sql_string(text: str) -> str:
    """Return `text` as a string literal."""
    return "'" + text.replace("'", "''") + "'"


def quote_identifier(name: str) -> str:
    """Return the column `name` in double quotes."""
    return '"' + name.replace('"', '""') + '"'


def join_terms(terms: list[str], operator: str) -> str:
    """Join `terms` with an associative `operator`, in groups that limit the expression's depth."""
    while len(terms) > _MAX_TERMS_PER_GROUP:
        groups = batched(terms, _MAX_TERMS_PER_GROUP, strict=False)
        terms = [f"({operator.join(group)})" for group in groups]
    return operator.join(terms)


def build_case_expression(clauses: Iterable[str]) -> str:
    """Return a CASE with each of the WHEN or ELSE `clauses` on its own line."""
    return "\n  ".join(["CASE", *clauses]) + "\nEND"


def build_lookup_expression(key: str, results: Mapping[str, object]) -> str:
    """Return SQL for the value in `results` whose key equals `key`, or else NULL."""
    clauses = "".join(f" WHEN {match} THEN {result}" for match, result in results.items())
    return f"CASE {key}{clauses} END" if results else "NULL"


def build_max_expression(values: Sequence[str]) -> str:
    """Return SQL for the maximum of `values`, for which the databases share no function."""
    clauses = []
    for index, value in enumerate(values[:-1]):
        condition = join_terms([f"{value} >= {later}" for later in values[index + 1 :]], " AND ")
        clauses.append(f"WHEN {condition} THEN {value}")
    return build_case_expression([*clauses, f"ELSE {values[-1]}"])


def build_cte_query(steps: list[SelectList], result: str) -> str:
    """Return a query for `result`, in which each of `steps` selects from the previous one.

    DISTINCT only stops SQLite from recomputing a column for each use.
    """
    tables = []
    from_clause = ""
    for table, step in zip(generate_aliases("step", steps), steps, strict=True):
        columns = ",\n".join(f"  {value} AS {alias}" for alias, value in step.items())
        tables.append(f"{table} AS (SELECT DISTINCT\n{columns}{from_clause})")
        from_clause = f"\nFROM {table}"
    return "WITH " + ",\n".join(tables) + f"\nSELECT {result}{from_clause}"


def select_columns(*aliases: str) -> SelectList:
    """Return a select list that passes on the previous step's `aliases` unchanged."""
    return {alias: alias for alias in aliases}


def generate_aliases(stem: str, items: Sized) -> list[str]:
    """Return `fisher_{stem}_1`, `fisher_{stem}_2` and so on, one for each of `items`."""
    return [f"fisher_{stem}_{index + 1}" for index in range(len(items))]
