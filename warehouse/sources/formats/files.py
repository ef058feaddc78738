"""Read one delivered file, whatever its format, and turn every failure into a refusal."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import polars as pl
from python_calamine import CalamineError

from warehouse import progress
from warehouse.declarations.source import Source
from warehouse.sources.chunks import EMPTY, Chunk, UnreadableFile
from warehouse.sources.connectors import archives
from warehouse.sources.delivery import Delivery
from warehouse.sources.formats.csv.delimited import read_delimited
from warehouse.sources.formats.fixed_width import read_fixed_width
from warehouse.sources.formats.frames import read_frames
from warehouse.sources.formats.json_records import read_json
from warehouse.sources.formats.parquet import read_parquet
from warehouse.sources.formats.xlsx.sheets import read_sheet

Reader = Callable[[Path, Source], Iterator[Chunk]]

TEXT_READERS = (read_delimited, read_json)
_READERS: dict[str, Reader] = {
    **dict.fromkeys([".parquet", ".parq", ".pq"], read_parquet),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json),
    **dict.fromkeys([".xlsx", ".xlsm"], read_sheet),
}
_OTHER_SUFFIXES = (
    ".7z .avro .bz2 .db .doc .docx .htm .html .jpeg .jpg .md .ods .orc .pdf .png .rar .sqlite "
    ".tar .tgz .xls .xlsb .xml .xz .yaml .yml .zst"
)
_ZIP, _PARQUET, _GZIP = b"PK\x03\x04", b"PAR1", b"\x1f\x8b"
_OTHER_SIGNATURES = {
    b"%PDF-": "a PDF",
    b"\xd0\xcf\x11\xe0": "an xls or password-protected workbook",
}
_MARKUP = re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table|meta|head)")
_TEXT = re.compile(rb"\xff\xfe.*|\xfe\xff.*|[^\0-\x08\x0e-\x19]*", re.DOTALL)


def read_delivery(delivery: Delivery, source: Source) -> Iterator[Chunk]:
    """Yield the delivery's records in order, whichever connector it came through."""
    yield from read(delivery.fetched(), source, read_parquet if delivery.is_work_file else None)


def read(path: Path, source: Source, reader: Reader | None = None) -> Iterator[Chunk]:
    """Yield the file's records in order."""
    with refusing():
        before, chunk = _version(path), None
        for index, chunk in enumerate((reader or _declared_reader(path, source))(path, source)):
            is_sound = chunk.malformed is None or chunk.malformed.is_empty()
            yield replace(
                chunk,
                malformed=None if is_sound else chunk.malformed,
                extra_columns=() if index else chunk.extra_columns,
            )
        if chunk is None:
            raise UnreadableFile(EMPTY)
        if _version(path) != before:
            raise UnreadableFile("It changed while it was read. Load again once it is complete.")
    progress.report(progress.Read(path, 1))


@contextmanager
def refusing() -> Iterator[None]:
    """Whatever goes wrong with a file inside this block is raised as UnreadableFile."""
    try:
        yield
    except UnreadableFile:
        raise
    # Each library has its own errors for damaged input, and those written in Rust may panic.
    except (Exception, pl.exceptions.PanicException) as error:
        raise _refusal(error) from error


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _declared_reader(path: Path, source: Source) -> Reader:
    if source.reader:
        return _read_own_format
    reader = reader_of(path)
    return read_fixed_width if source.widths and reader is read_delimited else reader


def _read_own_format(path: Path, source: Source) -> Iterator[Chunk]:
    try:
        yield from read_frames(path, source)
    except UnreadableFile:
        raise
    except Exception as error:
        raise UnreadableFile(
            f"Its reader raised {type(error).__name__} ({_cause(error)}). Mend the file or the "
            "function, or leave the file out with files=."
        ) from error


def reader_of(path: Path) -> Reader:
    """The name chooses the reader. A file whose first bytes say otherwise is refused."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    reader = None if suffix in _OTHER_SUFFIXES.split() else _READERS.get(suffix, read_delimited)
    with path.open("rb") as file:
        start = file.read(512)
    if not start:
        raise UnreadableFile(EMPTY)
    for signature, kind in _OTHER_SIGNATURES.items():
        if start.startswith(signature):
            raise _other_kind(kind)
    if archives.is_archive(path.name):
        archives.table_of_contents(path)  # It is listed as a file only if that has failed.
        raise UnreadableFile("It is a zip archive inside another. Deliver it by itself.")
    if start.startswith(_ZIP):
        if reader is read_sheet:
            return reader
        if suffix != ".xlsb" and (b"xl/" in start or suffix == ".xls"):
            raise _misnamed("a zip archive, as an xlsx workbook is", "If it is one, end", ".xlsx")
        raise _other_kind("a document that is stored as a zip archive, or one not named .zip")
    if start.startswith(_PARQUET + b"\x15") and reader is not read_parquet:
        raise _misnamed("Parquet", "End", ".parquet")
    if reader in TEXT_READERS or (reader is read_parquet and start.startswith(_PARQUET)):
        return reader
    if _MARKUP.match(start):
        raise _other_kind("HTML or XML")
    if reader and start.startswith(_GZIP):
        raise UnreadableFile("It is gzipped, which only text may be. Unpack it.")
    if (reader or suffix == ".xls") and _TEXT.fullmatch(start):
        raise _misnamed("text", "End", ".jsonl" if start.lstrip().startswith(b"{") else ".csv")
    raise _other_kind(f"not in the format of {suffix} files" if reader else f"named as {suffix}")


def _misnamed(kind: str, verb: str, suffix: str) -> UnreadableFile:
    return UnreadableFile(f"It is {kind}, whatever its name says. {verb} its name with {suffix}.")


def _other_kind(kind: str) -> UnreadableFile:
    return UnreadableFile(
        f"It is {kind}, and cannot be read. Deliver .csv, .jsonl, .parquet or .xlsx, "
        "read it with reader=, or leave it out with files=."
    )


def _cause(error: BaseException) -> str:
    cause = str(error).partition("\n")[0]
    if not isinstance(error, CalamineError):  # What the others quote may be a delivered value.
        cause = re.sub(r"""(?<!\w)["'`].*["'`]|["`].*""", "...", cause)
    return cause[:200] or type(error).__name__


def _refusal(error: BaseException) -> UnreadableFile:
    if isinstance(error, OSError) and error.strerror:
        return UnreadableFile(f"It cannot be read: {error.strerror}. Check it, and load again.")
    cause = _cause(error)
    if isinstance(error, EOFError | BadZipFile):
        return UnreadableFile(f"It is damaged or cut short ({cause}). Deliver it again.")
    return UnreadableFile(
        f"The library that reads it said: {cause}. Deliver it again, or in another format."
    )
