"""Patterns for the names of identifier columns. `fisher_cli.schema.identifiers` adds the values."""

import re

_IDENTIFIER_NAME_PATTERN = re.compile(
    r"(?i:#|id|idx|index|uuid|guid|obs|row[ _.]?(?:id|no|num|number|names?|index)?|id[ _.-].+"
    r"|(?:sample|customer|user|patient|subject|record|case|passenger|client)id|.+[ _.-]id)"
    r"|.*[a-z0-9]I[Dd]|\.\.\.1"
)
_UNIT_WORDS = (
    "sample|specimen|subject|subj|patient|participant|respondent|person|individual|child|student"
    "|pupil|employee|customer|client|user|member|household|case|record|speaker|serial|accession"
    "|volunteer|animal|mouse|rat|chick|cow|dog|horse|bird|tree|plant|donor|observation|barcode|id"
)
_NUMBER_WORDS = "no|nr|nbr|num|numb|number|#|№|n°"
# These patterns are matched against the result of `normalize_name_words`.
_UNIT_NAME_PATTERN = re.compile(
    rf"(?:{_UNIT_WORDS})|seqn|mrn|nr|nummer|proband|s n|(?:s|sl|sr) ?no"
    rf"|(?:.* )?(?:{_UNIT_WORDS}|school|family|firm|plot|batch|lot|account|ticket|invoice|study"
    rf"|pat|pt|rec|emp|cust|acct) ?(?:{_NUMBER_WORDS}|code|key|index|name)"
)
_WORD_ENDING_IN_ID_PATTERN = re.compile(
    r".*(?:acid|lipid|fluid|liquid|solid|valid|paid|[^e]oid|covid|humid|hybrid|amid|erid|ozid)"
    r"|.*(?:chlor|fluor|sulf|pept|ox|brom|(?:over|under|max|min|high|low)b)id"
    r"|(?:a|b|gr|k|l|m|ar|rap|turb|morb|rig|aph|orch|squ|plasm|grav|medica|madr|dav|eucl)id"
)
_SERIAL_NUMBER_NAME_PATTERN = re.compile(rf"(?:.* )?(?:{_NUMBER_WORDS}|seq|key)")


def is_identifier_name(name: str) -> bool:
    """Return whether `name` unambiguously denotes an identifier, as `id` and `CustomerID` do."""
    return _IDENTIFIER_NAME_PATTERN.fullmatch(name) is not None


def is_sampling_unit_name(name: str) -> bool:
    """Return whether `name` suggests a sampling unit or its serial number, as `patient_no` does."""
    if name[-1:].isdigit():  # a fast path for most names in a wide table
        return name.lower().rstrip("0123456789") == "id"
    words = normalize_name_words(name)
    last_word = words.rpartition(" ")[2]
    has_id_suffix = last_word.endswith("id") and not _WORD_ENDING_IN_ID_PATTERN.fullmatch(last_word)
    if has_id_suffix or name.lower() == "no.":
        return True
    return _UNIT_NAME_PATTERN.fullmatch(words) is not None


def is_serial_number_name(name: str) -> bool:
    """Return whether `name` is like `No.` or `order number`. `vertebra number` matches too."""
    return _SERIAL_NUMBER_NAME_PATTERN.fullmatch(normalize_name_words(name)) is not None


def normalize_name_words(name: str) -> str:
    """Split `name` at punctuation and case changes, and join its lower-case words with spaces."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+°?|[#№]", spaced_name)).lower()
