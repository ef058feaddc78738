"""Read JSON Lines: one object a line. Every value becomes text, numbers digit for digit."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from warehouse.declarations.source import Source
from warehouse.sources import limits
from warehouse.sources.chunks import LINE, POINT_OR_THOUSANDS, Chunk, UnreadableFile
from warehouse.sources.formats import headers, json_text
from warehouse.sources.formats.blocks import Blocks

SAMPLE_RECORDS = 1_000
"""Undeclared keys are looked for in this many records."""

KEY = rf"{json_text.STRING}\s*:"
_OUTSIZE_NUMBER = rf"({json_text.STRING})|([0-9])(?:[0-9]{{18,}}|[0-9.]*[eE][-+]?[0-9]+)"
"""The parser refuses one even if nobody reads it. Those of declared keys are quoted by then."""
TEXT = pl.col("text")
NOT_AN_OBJECT = "The line is not one JSON object. Write each record whole, on a line of its own."
TWO_VALUES = "The record has two values for the key {}. Give each a key of its own."


def read_json_lines(path: Path, source: Source) -> Iterator[Chunk]:
    blocks = Blocks(path, source.encoding)
    required = headers.required(source)
    # Writers leave out a key whose value is null, so only the others can be found missing.
    needed = [name for name in required if not source.may_be_null(name)]
    for block, _ in blocks:
        rows = split(block, blocks)
        records, keys, malformed = _parse(rows, source)
        header = headers.match(keys, source, needed if keys else (), has_order=False)
        if keys:
            needed = []
        columns = {name: pl.lit(None, pl.String) for name in required}
        columns |= {name: pl.lit(records[keys[at]]) for name, at in header.positions.items()}
        sound = rows.select(LINE).join(malformed, LINE, "anti", maintain_order="left")
        yield Chunk(sound.with_columns(**columns), malformed, header.extra)


def split(block: bytes, blocks: Blocks) -> pl.DataFrame:
    """The `text` and `_line` of each line of the block that is not blank, or a bare `null`."""
    texts = pl.Series("text", [block.decode()]).str.head(-1).str.split("\n").explode()
    rows = texts.str.strip_suffix("\r").to_frame()
    rows = rows.with_columns(pl.int_range(pl.len()).add(blocks.line).alias(LINE))
    if blocks.line == 1 and block.lstrip().startswith((b"[", b"{\n", b"{\r")):
        raise UnreadableFile("It is a JSON document. Deliver one object a line.", line=1)
    blocks.line += rows.height
    rows = rows.filter(~TEXT.str.contains(r"^\s*(?:null\s*)?$"))
    _check_depth(rows)
    return rows


def _each(texts: pl.Series, work: pl.Expr) -> pl.Series:
    """Only a streaming query shares one column's rows among the cores."""
    return texts.to_frame().lazy().select(work).collect(engine="streaming").to_series()


def _parse(rows: pl.DataFrame, source: Source) -> tuple[pl.DataFrame, list[str], pl.DataFrame]:
    """The sound lines' values by key, the keys that they have, and the other lines."""
    layouts = _layouts(rows["text"])
    spellings = _declared_keys(layouts, source)
    exact = _each(rows["text"], _numbers_as_text(spellings, source))
    complaints = _complaints(rows["text"], layouts, spellings)
    is_sound = complaints.is_null()
    schema = dict.fromkeys([LINE, *map(json.loads, spellings)], pl.String)
    try:
        records = _decode(exact.filter(is_sound), schema)
    except pl.exceptions.ComputeError:
        exact = exact.str.replace_all(_OUTSIZE_NUMBER, "${1}${2}")
        is_sound &= exact.str.json_path_match("$").is_not_null()
        records = _decode(exact.filter(is_sound), schema)
    records = _nested_as_written(records, rows["text"].filter(is_sound), spellings)
    sampled = (key for text in exact.filter(is_sound)[:SAMPLE_RECORDS] for key in json.loads(text))
    filled = (column.name for column in records if column.count() and column.name != LINE)
    malformed = rows.select(LINE, TEXT, complaints.fill_null(NOT_AN_OBJECT)).filter(~is_sound)
    return records, list(dict.fromkeys([*sampled, *filled])), malformed


def _decode(texts: pl.Series, schema: dict[str, type[pl.String]]) -> pl.DataFrame:
    if texts.is_empty():
        return pl.DataFrame(schema=schema)
    return pl.read_ndjson(texts.str.join("\n").cast(pl.Binary).item(), schema=schema)


def _nested_as_written(
    records: pl.DataFrame, texts: pl.Series, spellings: Iterable[str]
) -> pl.DataFrame:
    """The parser writes a nested value anew, and rounds the numbers in it."""
    for spelling in spellings:
        values = records[json.loads(spelling)]
        rows = (values.str.starts_with("{") | values.str.starts_with("[")).arg_true()
        if len(rows):
            written = json_text.value_of(texts.gather(rows), spelling)
            is_nested = ~written.str.starts_with('"').fill_null(True)
            written = written.zip_with(is_nested, values.gather(rows))
            records = records.with_columns(values.scatter(rows, written))
    return records


def _declared_keys(layouts: pl.Series, source: Source) -> dict[str, str]:
    """Each key, at any depth and as spelled, quotes and all, that means a declared column."""
    declared = {}
    for spelling in layouts.explode().drop_nulls().unique().sort():
        with suppress(ValueError):
            if name := headers.meanings([json.loads(spelling)], source)[0]:
                declared[spelling] = name
    return declared


def _layouts(texts: pl.Series) -> pl.Series:
    """Each list of keys, at any depth, that some line has."""
    found = _each(texts, TEXT.str.extract_all(KEY).unique())
    return found.list.eval(pl.element().str.strip_chars_end(": \t"))


def _complaints(texts: pl.Series, layouts: pl.Series, declared: Iterable[str]) -> pl.Series:
    """For each line that cannot be one record, why not."""
    complaints = texts.to_frame().select(
        message=pl.when(~TEXT.str.contains(r"^\s*\{")).then(pl.lit(NOT_AN_OBJECT))
    )["message"]
    repeating = layouts.filter(layouts.list.n_unique() < layouts.list.len())
    keys = repeating.to_frame().with_row_index().explode("text")
    for key in sorted(set(keys.filter(keys.is_duplicated())["text"].unique()) & set(declared)):
        complaints.scatter(json_text.with_two_values(texts, key), TWO_VALUES.format(key))
    return complaints


def _numbers_as_text(keys: dict[str, str], source: Source) -> pl.Expr:
    """Quote the declared keys' numbers, which the parser would round to floats."""

    def member(spellings: list[str], number: str) -> str:
        return rf"([{{,]\s*(?:{'|'.join(map(pl.escape_regex, spellings))})\s*:\s*){number}"

    text = TEXT
    if source.decimal == ",":
        numeric = [key for key, name in keys.items() if source.dtypes[name].is_numeric()]
        fraction = member(numeric, r"(-?[0-9]+)\.([0-9]+(?:[eE][-+]?[0-9]+)?)")
        text = text.str.replace_all(fraction, '$1"$2,$3"')
    elif whole := [key for key, name in keys.items() if source.dtypes[name].is_integer()]:
        text = text.str.replace_all(member(whole, rf"(-?{POINT_OR_THOUSANDS})\b"), '$1"${2}0"')
    inexact = member(list(keys), r"(-?[0-9]+[.eE][-+.eE0-9]+|-?[0-9]{19,})")
    return text.str.replace_all(inexact, '$1"$2"')


def _check_depth(rows: pl.DataFrame) -> None:
    deep = rows.filter(json_text.brackets_opened(rows["text"]) > limits.JSON_DEPTH)
    deep = deep.filter(json_text.depths(deep["text"]) > limits.JSON_DEPTH)
    if not deep.is_empty():
        raise UnreadableFile(
            f"A record is nested more than {limits.JSON_DEPTH} deep, which is the limit. "
            "Deliver flatter records.",
            line=deep[LINE][0],
        )
