"""The registry of file formats: their suffixes, magic bytes and capabilities.

A reader in `fisher_cli.io.formats` needs no record here. A record adds detection by content, and
the validation of options that do not apply to the format.
"""

from typing import Literal

from fisher_cli.records import Record

type Compression = Literal["gz", "bz2", "xz", "zst"]

ZIP_SIGNATURE = b"PK\x03\x04"
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"


class FileFormat(Record):
    """One file format.

    Attributes
    ----------
    name : its identifier. For a typed format that is writable, also its module in `io.writers`.
    suffixes : in lower case and without the dot, with the usual one first.
    display_name : a noun phrase for a file that `magic` matches.
    magic : a regular expression for the first bytes. Formats in one container share it.
    compression : the codec, if this is a compressed stream of another format.
    is_text : whether a file is plain text.
    is_workbook : whether `io.workbooks` reads it.
    has_sheets : whether a file can hold several tables, one of which the `sheet` option selects.
    is_self_describing : whether a file declares its columns, so that CSV layout options are errors.
    is_writable : whether rows can be written in it.
    has_fixed_encoding : whether the `encoding` option is an error.
    has_opaque_encoding_errors : whether its reader reports a wrong encoding as a corrupt file.
    corruption_hint : the remedy if a compressed file cannot be parsed. Only a format that is
        compressed under its own suffix has one.
    """

    name: str
    suffixes: tuple[str, ...]
    display_name: str = ""
    magic: bytes | None = None
    compression: Compression | None = None
    is_text: bool = False
    is_workbook: bool = False
    has_sheets: bool = False
    is_self_describing: bool = False
    is_writable: bool = False
    has_fixed_encoding: bool = False
    has_opaque_encoding_errors: bool = False
    corruption_hint: str = ""

    @property
    def is_typed_input(self) -> bool:
        """Whether a file is read as a table of typed values, and not as delimited text."""
        return self.is_workbook or self.is_self_describing


def _define_workbook(suffix: str, magic: bytes, *, is_writable: bool = False) -> FileFormat:
    return FileFormat(
        name=suffix,
        suffixes=(suffix,),
        display_name="a workbook or a zip archive" if magic == ZIP_SIGNATURE else "a workbook",
        magic=magic,
        is_workbook=True,
        has_sheets=True,
        is_writable=is_writable,
    )


def _define_compression(suffix: Compression, magic: bytes) -> FileFormat:
    return FileFormat(
        name=suffix, suffixes=(suffix,), display_name="compressed", magic=magic, compression=suffix
    )


JSON = FileFormat("json", ("json",), is_text=True)
PARQUET = FileFormat(
    name="parquet",
    suffixes=("parquet",),
    display_name="a Parquet file",
    magic=rb"PAR1\x15",
    is_self_describing=True,
    is_writable=True,
    has_fixed_encoding=True,
)
# A file in a partitioned directory may also have an abbreviated suffix, or none.
PARQUET_PARTITION_SUFFIXES = (*PARQUET.suffixes, "parq", "pq", "")

# These are registered only so that no output of another format is given such a name.
_OTHER_SUFFIXES = (
    "jsonl ndjson numbers doc odt rtf pptx tex xml yaml yml toml feather arrow orc avro h5 "
    "hdf5 mat npy npz pkl pickle joblib onnx pmml db duckdb zip tar 7z svg jpg jpeg tif tiff gif"
)

# Magic bytes are tested in this order, and messages list formats in it.
FILE_FORMATS = (
    FileFormat("csv", ("csv",), is_text=True, is_writable=True),
    FileFormat("tsv", ("tsv", "tab"), is_text=True, is_writable=True),
    PARQUET,
    _define_workbook("xlsx", ZIP_SIGNATURE, is_writable=True),
    _define_workbook("xlsm", ZIP_SIGNATURE),
    _define_workbook("ods", ZIP_SIGNATURE),
    _define_workbook("xls", OLE_SIGNATURE),
    FileFormat(
        name="sav",
        suffixes=("sav", "zsav"),
        display_name="an SPSS file",
        magic=rb"\$FL[23]@",
        is_self_describing=True,
        has_opaque_encoding_errors=True,
    ),
    FileFormat(
        name="dta",
        suffixes=("dta",),
        display_name="a Stata file",
        magic=rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
        is_self_describing=True,
    ),
    FileFormat(
        name="sas7bdat",
        suffixes=("sas7bdat",),
        display_name="a SAS file",
        magic=rb"\0{12}\xc2\xea\x81\x60",
        is_self_describing=True,
    ),
    FileFormat(
        name="arff",
        suffixes=("arff",),
        display_name="a Weka file",
        magic=rb"(?i)(?:\s*+%[^\r\n]*+)*+\s*+@relation\s",
        is_text=True,
        is_self_describing=True,
    ),
    FileFormat(
        name="rds",
        suffixes=("rds", "rda", "rdata"),
        display_name="an R file",
        magic=rb"RD[XA][23]\r?\n|[XA]\n(?:\0\0\0[\2\3]|[23]\n\d{6}\n)",
        has_sheets=True,
        is_self_describing=True,
        corruption_hint="If R opens it, save only the data frame with saveRDS()",
    ),
    _define_compression("gz", rb"\x1f\x8b"),
    _define_compression("bz2", rb"BZh[1-9]1AY"),
    _define_compression("xz", rb"\xfd7zXZ"),
    _define_compression("zst", rb"\x28\xb5\x2f\xfd"),
    JSON,
    FileFormat("markdown", ("md", "markdown"), is_text=True),
    FileFormat("html", ("html", "htm"), is_text=True),
    FileFormat("docx", ("docx",)),
    FileFormat("sql", ("sql",), is_text=True),
    FileFormat("pdf", ("pdf",), "a binary file", rb"%PDF"),
    FileFormat("png", ("png",), "a binary file", rb"\x89PNG"),
    FileFormat("sqlite", ("sqlite",), "a binary file", rb"SQLite format 3\0"),
    *(FileFormat(suffix, (suffix,)) for suffix in _OTHER_SUFFIXES.split()),
)
UNKNOWN_FORMAT = FileFormat("", ())
COMPRESSIONS = tuple(entry.compression for entry in FILE_FORMATS if entry.compression)
_FORMAT_BY_SUFFIX = {suffix: entry for entry in FILE_FORMATS for suffix in entry.suffixes}


def get_file_format(suffix: str) -> FileFormat:
    """Return the format with this `suffix` or name, or else `UNKNOWN_FORMAT`."""
    return _FORMAT_BY_SUFFIX.get(suffix, UNKNOWN_FORMAT)
