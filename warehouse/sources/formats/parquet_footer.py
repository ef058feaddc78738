"""What the footer of a Parquet file says of its columns, and how much they unpack to.

DuckDB reads it, since Polars shows neither the stored types nor the sizes.
"""

import glob
import os
import re
from base64 import b64decode
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import polars as pl

from warehouse.sources.chunks import UnreadableFile
from warehouse.sql import literal

MARK = b"PAR1"
_BYTES_PER_VALUE = 16
_WIDEST_DECIMAL = 38
_SHORT_BYTES = 64
_NOT_IN_POLARS = ("INTERVAL", "VARIANT", "GEOMETRY")
_FIELDS = """name, type, repetition_type, coalesce(duckdb_type, ''), coalesce(num_children, 0),
    coalesce(precision, 0), coalesce(type_length::INTEGER, 0)"""
_OFFSET_ZONE = re.compile(rb"\0[+-]\d\d:?\d\d\0")


class Node(NamedTuple):
    """A row of the schema, which lists a tree from the top down."""

    name: str
    type: str | None
    repetition_type: str | None
    duckdb_type: str
    num_children: int
    precision: int
    type_length: int


@dataclass(frozen=True)
class Column:
    name: str
    leaves: list[int]
    """The numbers of the stored columns that hold it: several, if it is nested."""
    is_int96: bool
    is_uuid: bool
    is_bulky: bool
    """Nested, or of a long fixed width: neither the footer nor Polars tells its size cheaply."""
    is_too_precise: bool
    suits_polars: bool


@dataclass(frozen=True)
class Sizes:
    """Of some columns. Text that many rows share is counted once."""

    groups: list[tuple[int, int]]
    """Each row group's rows, and about the memory that it takes."""
    unpacked: int
    prefixed: set[int]
    """The stored columns in which a value borrows its start from the one before."""


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "memory_limit": "1GB", "temp_directory": ""})


def query(sql: str) -> list[Any]:
    with _database().cursor() as cursor:
        return cursor.execute(sql).fetchall()


def quoted(path: Path) -> str:
    return literal(glob.escape(str(path.absolute())))


def columns(path: Path) -> list[Column]:
    with path.open("rb") as file:
        file.seek(-len(MARK), os.SEEK_END)
        if file.read() != MARK:
            raise UnreadableFile("It is cut short: it has no Parquet footer. Deliver it again.")
    nodes = map(Node._make, query(f"SELECT {_FIELDS} FROM parquet_schema({quoted(path)})")[1:])
    found, first = [], 0
    for top in nodes:
        tree = [*_subtree(top, nodes)]
        leaves = [*range(first, first := first + sum(not node.num_children for node in tree))]
        is_too_precise = any(node.precision > _WIDEST_DECIMAL for node in tree)
        is_foreign = any(node.duckdb_type.startswith(_NOT_IN_POLARS) for node in tree)
        is_nested = bool(top.num_children) or top.repetition_type == "REPEATED"
        found.append(
            Column(
                top.name,
                leaves,
                is_int96=top.type == "INT96",
                is_uuid=top.duckdb_type == "UUID",
                is_bulky=is_nested or top.type_length > _SHORT_BYTES,
                is_too_precise=is_too_precise,
                suits_polars=not (is_foreign or is_too_precise),
            )
        )
    return found


def has_offset_zone(path: Path) -> bool:
    """Whether a timestamp's zone is such as `+05:30`, at which Polars gives up on the file."""
    with path.open("rb") as file:
        schema = pl.read_parquet_metadata(file).get("ARROW:schema", "")
    return bool(_OFFSET_ZONE.search(b64decode(schema)))


def sizes(path: Path, leaves: set[int]) -> Sizes:
    rows: dict[int, int] = {}
    memory, unpacked, prefixed = Counter[int](), 0, set()
    try:
        parts = query(
            "SELECT row_group_id, row_group_num_rows, column_id, num_values,"
            f" total_uncompressed_size, encodings FROM parquet_metadata({quoted(path)})"
        )
    except duckdb.ConversionException:  # It cannot show a column's least or greatest timestamp.
        [[count]] = query(f"SELECT num_rows FROM parquet_file_metadata({quoted(path)})")
        return Sizes([(count, 0)], count, set())
    for group, height, leaf, values, size, encodings in sorted(parts):
        rows[group] = height
        if leaf in leaves:
            memory[group] += size + values * _BYTES_PER_VALUE
            unpacked += max(size, values)
            if "DELTA_BYTE_ARRAY" in encodings:
                prefixed.add(leaf)
    return Sizes([(height, memory[group]) for group, height in rows.items()], unpacked, prefixed)


def _subtree(node: Node, later: Iterator[Node]) -> Iterator[Node]:
    yield node
    for _ in range(node.num_children):
        yield from _subtree(next(later), later)
