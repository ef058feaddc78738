"""How large a file and its parts may be. Each limit is well above real use."""

from warehouse.sources.chunks import UnreadableFile

LINE_BYTES = 8 << 20
COLUMNS = 2_000
JSON_DEPTH = 64
SHEET_CELLS = 30_000_000
PARQUET_ROWS = 999_999_999
ROWS_ABOVE_HEADER = 100
ARCHIVE_MEMBERS = 10_000
JSON_ARRAY_BYTES = 256 << 20
JSON_ARRAY_COMMAS = 20_000_000

EXPANSION = 200
"""How many times its own size a compressed file may become, once past `FREE_EXPANSION_BYTES`."""
FREE_EXPANSION_BYTES = 128 << 20
FREE_REPETITION_BYTES = 512 << 20
"""The same for values that Parquet or xlsx stores once, and repeats in many rows."""

HELD_BYTES = 1 << 30
"""Of what can only be read whole: the text of a sheet, or a row group of a small Parquet file."""
ROW_GROUP_EXPANSION = 20


def check_columns(count: int, line: int | None = None) -> None:
    if count > COLUMNS:
        raise UnreadableFile(
            f"It has {count:,} columns, and the limit is {COLUMNS:,}. Export fewer columns.",
            line=line,
        )


def check_cells(count: int) -> None:
    if count > SHEET_CELLS:
        raise UnreadableFile(
            f"A sheet spans more than {SHEET_CELLS:,} cells, which is the limit. "
            "Clear any stray, distant cell, or deliver it as CSV."
        )


def check_json_array(size: int, commas: int) -> None:
    if size > JSON_ARRAY_BYTES or commas > JSON_ARRAY_COMMAS:
        raise UnreadableFile(
            f"It is a JSON array of more than {JSON_ARRAY_BYTES >> 20} MB or {JSON_ARRAY_COMMAS:,} "
            "values, which is the limit. Deliver one object a line, or split it."
        )


def check_sheet_text(size: int) -> None:
    if size > HELD_BYTES:
        raise UnreadableFile(
            f"It holds more than {HELD_BYTES >> 30} GB of text, which is the limit for a workbook. "
            "Deliver it as CSV."
        )


def check_row_group(packed: int, unpacked: int) -> None:
    if unpacked > max(HELD_BYTES, packed * ROW_GROUP_EXPANSION):
        raise UnreadableFile(
            f"One row group expands to more than {HELD_BYTES >> 30} GB and {ROW_GROUP_EXPANSION} "
            "times the file's size, which is the limit. Deliver it as uncompressed text."
        )


def check_repetition(packed: int, unpacked: int) -> None:
    if unpacked > FREE_REPETITION_BYTES:
        check_expansion(packed, unpacked)


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_EXPANSION_BYTES, packed * EXPANSION):
        raise UnreadableFile(
            f"It expands to more than {EXPANSION} times its size, which is the limit. "
            "If it is sound, deliver it as uncompressed text."
        )
