"""How large a file and its parts may be. Each limit is well above real use."""

from warehouse.sources.chunks import UnreadableFile

LINE_BYTES = 8 << 20
COLUMNS = 2_000
JSON_DEPTH = 64
SHEET_CELLS = 30_000_000
PARQUET_ROWS = 999_999_999
ROWS_ABOVE_HEADER = 100

EXPANSION = 200
"""How many times its own size a compressed file may become, once past `FREE_EXPANSION_BYTES`."""
FREE_EXPANSION_BYTES = 128 << 20


def check_columns(count: int, line: int | None = None) -> None:
    if count > COLUMNS:
        raise UnreadableFile(
            f"It has {count:,} columns, and the limit is {COLUMNS:,}. Export fewer columns.",
            line=line,
        )


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_EXPANSION_BYTES, packed * EXPANSION):
        raise UnreadableFile(
            f"It expands to more than {EXPANSION} times its size, which is the limit. "
            "If it is sound, deliver it as uncompressed text."
        )
