"""Read JSON objects, one a line or in one array. Every value becomes text, digit for digit.

The parser hands over each value as it was written, so no number passes through a float.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import methodcaller
from pathlib import Path

import msgspec
import polars as pl

from warehouse.declarations.source import Source
from warehouse.sources import limits
from warehouse.sources.chunks import LINE, POINT_OR_THOUSANDS, Chunk, UnreadableFile
from warehouse.sources.formats import headers
from warehouse.sources.formats.blocks import Blocks, whole_text

PARSED_TOGETHER = 50_000
"""A parsed record takes several times the room of its text."""

TEXT = pl.col("text")
NOT_AN_OBJECT = "The line is not one JSON object. Write each record whole, on a line of its own."
TWO_VALUES = "The record has two values for the key {}. Give each a key of its own."

Members = dict[str, msgspec.Raw]
_OBJECT, _ARRAY = msgspec.json.Decoder(Members), msgspec.json.Decoder(list[msgspec.Raw])
_ENCODER = msgspec.json.Encoder()


def read_json(path: Path, source: Source) -> Iterator[Chunk]:
    required = headers.required(source)
    # Writers leave out a key whose value is null, so only the others can be found missing.
    needed = [name for name in required if not source.may_be_null(name)]
    for rows in _texts(path, source.encoding, source.footer_lines):
        rows, objects, malformed = _parsed(rows)
        nested, keys = _nested(objects, source)
        meanings = zip(keys, headers.meanings(keys, source), strict=True)
        wanted = [name for name in needed if name not in nested] if keys or nested else []
        header = headers.match(keys, source, wanted, has_order=False)
        needed = [] if keys or nested else needed
        columns = {name: pl.lit(None, pl.String) for name in required} | nested
        for name, at in header.positions.items():
            columns[name] = pl.lit(_values(objects, keys[at], source.dtypes[name], source.decimal))
        records = rows.select(LINE).with_columns(**columns)
        if (twice := _with_two_values(rows, [key for key, name in meanings if name])).height:
            records = records.join(twice, LINE, "anti", maintain_order="left")
            malformed = malformed.merge_sorted(twice, LINE)
        yield Chunk(records, malformed, header.extra)


def every_key(path: Path, encoding: str) -> list[str]:
    """The keys of all the file's records, in the order in which they first occur."""
    found = (_keys(_parsed(rows)[1]) for rows in _texts(path, encoding))
    return list(dict.fromkeys(chain.from_iterable(found)))


def _texts(path: Path, encoding: str, footer: int = 0) -> Iterator[pl.DataFrame]:
    """The `_line` and `text` of each record. Blank lines and a bare `null` are passed over."""
    for rows in _lines_or_elements(path, encoding, footer):
        rows = rows.filter(~TEXT.str.contains(r"^\s*(?:null\s*)?$"))
        _check_depth(rows)
        yield from rows.iter_slices(PARSED_TOGETHER) if rows.height else [rows]


def _lines_or_elements(path: Path, encoding: str, footer: int) -> Iterator[pl.DataFrame]:
    if (start := whole_text(path, encoding, 1 << 12).lstrip()).startswith(b"["):
        yield from _elements(path, encoding)
        return
    if start.startswith((b"{\n", b"{\r")):
        raise UnreadableFile(
            "It is one JSON object over several lines. Deliver one object a line, or an array of "
            "objects; or take the records out of it with reader=.",
            line=1,
        )
    blocks = Blocks(path, encoding, footer)
    for block, _ in blocks:
        yield blocks.take_lines(block)
    if blocks.line == 1 and blocks.footer.strip():
        yield pl.DataFrame(schema={LINE: pl.Int64, "text": pl.String})


def _elements(path: Path, encoding: str) -> Iterator[pl.DataFrame]:
    """An element's line is its place in the array, as all of them may be on one line."""
    text = whole_text(path, encoding, limits.JSON_ARRAY_BYTES + 1)
    limits.check_json_array(len(text), text.count(b","))
    try:
        elements = _ARRAY.decode(text)
    except RecursionError:
        raise _too_deep(None) from None
    except msgspec.DecodeError as error:
        raise UnreadableFile(
            f"It begins as a JSON array, but is not one ({error}). Deliver it again."
        ) from None
    for start in range(0, len(elements) or 1, PARSED_TOGETHER):
        texts = pl.Series("text", map(bytes, elements[start : start + PARSED_TOGETHER]), pl.Binary)
        rows = texts.cast(pl.String).str.replace_all(r"[\r\n]\s*", " ").to_frame()
        yield rows.select(pl.int_range(pl.len()).add(start + 1).alias(LINE), TEXT)


def _parsed(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Members], pl.DataFrame]:
    """The rows that are objects, their members, and the other rows with their message."""
    objects = list(map(_members, rows["text"].cast(pl.Binary).to_list()))
    is_sound = pl.Series([found is not None for found in objects], dtype=pl.Boolean)
    malformed = rows.filter(~is_sound).with_columns(message=pl.lit(NOT_AN_OBJECT))
    return rows.filter(is_sound), [found for found in objects if found is not None], malformed


def _members(text: bytes) -> Members | None:
    try:
        return _OBJECT.decode(text)
    except msgspec.DecodeError:
        return None


def _keys(objects: Sequence[Members]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(objects)))


def _nested(objects: Sequence[Members], source: Source) -> tuple[dict[str, pl.Expr], list[str]]:
    """The columns that `rename` takes from paths such as `after.id`, and the keys that are left.

    Of several paths to one column, the first that has a value gives it.
    """
    keys, found, outer = _keys(objects), defaultdict(list), set()
    within: dict[str, Sequence[Members]] = {}

    def inside(path: str) -> Sequence[Members]:
        parent, _, key = path.rpartition(".")
        if path not in within:
            values = map(methodcaller("get", key, b"{}"), inside(parent) if parent else objects)
            within[path] = [members or {} for members in map(_members, values)]
        return within[path]

    for path, name in source.rename.items():
        if path not in keys and (first := path.partition(".")[0]) in keys:
            parent, _, key = path.rpartition(".")
            found[name].append(_values(inside(parent), key, source.dtypes[name], source.decimal))
            outer.add(first)
    meanings = zip(keys, headers.meanings(keys, source), strict=True)
    left = [key for key, name in meanings if name not in found and (name or key not in outer)]
    return {name: pl.coalesce(map(pl.lit, values)) for name, values in found.items()}, left


def _values(
    objects: Sequence[Members], key: str, dtype: pl.DataType, decimal: str | None
) -> pl.Series:
    """One key's values, as a text file of the source would spell them."""
    written = _ENCODER.encode_lines(list(map(methodcaller("get", key), objects)))
    texts = pl.Series("text", [written[:-1]]).cast(pl.String).str.split("\n").explode()
    other: pl.Expr = pl.when(TEXT != "null").then(TEXT)
    if decimal == "," and dtype.is_numeric():
        other = other.str.replace(".", ",", literal=True)
    elif dtype.is_integer():
        other = other.str.replace(f"^-?{POINT_OR_THOUSANDS}$", "${0}0")
    string: pl.Expr = pl.when(TEXT.str.starts_with('"')).then(TEXT)
    is_escaped = b"\\" in written
    string = string.str.json_decode(pl.String) if is_escaped else string.str.strip_chars('"')
    return texts.to_frame().select(pl.coalesce(string, other)).to_series()


def _with_two_values(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """The rows that repeat a key with another value. Some parsers take the first, some the last.

    Only a row whose text has a key twice, at any depth, is parsed again to see.
    """
    spelled = {json.dumps(key, ensure_ascii=plain) for key in keys for plain in (True, False)}
    repeats = (TEXT.str.count_matches(key, literal=True) > 1 for key in spelled)
    suspects = rows.filter(pl.any_horizontal(False, *repeats))
    messages = pl.Series([_two_values(text, keys) for text in suspects["text"]], dtype=pl.String)
    return suspects.with_columns(message=messages).drop_nulls("message")


def _two_values(text: str, keys: Sequence[str]) -> str | None:
    pairs = json.loads(text, object_pairs_hook=list, parse_float=str, parse_int=str)
    last = dict(pairs)
    repeated = (key for key, value in pairs if key in keys and value != last[key])
    return next((TWO_VALUES.format(json.dumps(key)) for key in repeated), None)


def _check_depth(rows: pl.DataFrame) -> None:
    opened = TEXT.str.count_matches("[", literal=True) + TEXT.str.count_matches("{", literal=True)
    brackets = TEXT.str.replace_all(r'"(?:[^"\\]|\\.)*"', "").str.extract_all(r"[\[\]{}]")
    steps = pl.element().is_in(["[", "{"]).cast(pl.Int32) * 2 - 1
    deep = rows.filter(opened > limits.JSON_DEPTH)
    if deep.height:
        deep = deep.filter(brackets.list.eval(steps.cum_sum()).list.max() > limits.JSON_DEPTH)
    if deep.height:
        raise _too_deep(deep[LINE][0])


def _too_deep(line: int | None) -> UnreadableFile:
    return UnreadableFile(
        f"A record is nested more than {limits.JSON_DEPTH} deep, which is the limit. "
        "Deliver flatter records.",
        line=line,
    )
