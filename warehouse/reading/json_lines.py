"""Read JSON Lines: one object a line. Every value becomes text, numbers digit for digit."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from warehouse.declarations.source import Source
from warehouse.reading import headers, limits
from warehouse.reading.blocks import Blocks
from warehouse.reading.chunks import LINE, Chunk, UnreadableFile

SAMPLE_RECORDS = 1_000
"""Undeclared keys are looked for in this many records."""

PATTERN_DEPTH = 50
"""About as deep as a regular expression may nest."""

STRING = r'"(?:[^"\\]|\\.)*"'
KEY = rf"{STRING}\s*:"
TEXT = pl.col("text")
NOT_AN_OBJECT = "The line is not one JSON object. Write each record whole, on a line of its own."


def read_json_lines(path: Path, source: Source, lines: pl.Series | None) -> Iterator[Chunk]:
    blocks = Blocks(path, source.encoding)
    required = headers.required(source)
    # Writers leave out a key whose value is null, so only the others can be found missing.
    needed = [name for name in required if not source.may_be_null(name)]
    for block, _ in blocks:
        rows = split(block, blocks)
        records, keys, malformed = _parse(rows, source)
        header = headers.match(keys, source, needed if keys else ())
        if keys:
            needed = []
        columns = {name: pl.lit(None, pl.String) for name in required}
        columns |= {name: pl.lit(records[keys[at]]) for name, at in header.positions.items()}
        sound = rows.select(LINE).join(malformed, LINE, "anti", maintain_order="left")
        yield Chunk(sound.with_columns(**columns), malformed, header.extra)


def split(block: bytes, blocks: Blocks) -> pl.DataFrame:
    """The `text` and `_line` of each line of the block that is not blank."""
    texts = pl.Series("text", [block.decode()]).str.head(-1).str.split("\n").explode()
    rows = texts.str.strip_suffix("\r").to_frame()
    rows = rows.with_columns(pl.int_range(pl.len()).add(blocks.line).alias(LINE))
    if blocks.line == 1 and block.lstrip().startswith((b"[", b"{\n", b"{\r")):
        raise UnreadableFile("It is a JSON document. Deliver one object a line.", line=1)
    blocks.line += rows.height
    rows = rows.filter(TEXT.str.contains(r"\S"))
    _check_depth(rows)
    return rows


def _each(texts: pl.Series, work: pl.Expr) -> pl.Series:
    """Only a streaming query shares one column's rows among the cores."""
    return texts.to_frame().lazy().select(work).collect(engine="streaming").to_series()


def _parse(rows: pl.DataFrame, source: Source) -> tuple[pl.DataFrame, list[str], pl.DataFrame]:
    """The sound lines' values by key, the keys that they have, and the other lines."""
    spellings = _declared_keys(rows["text"], source)
    exact = _each(rows["text"], _numbers_as_text(spellings, source))
    is_sound = exact.str.contains(r"^\s*\{")
    schema = dict.fromkeys([LINE, *map(json.loads, spellings)], pl.String)
    try:
        records = _decode(exact.filter(is_sound), schema)
    except pl.exceptions.ComputeError:
        is_sound &= exact.str.json_path_match("$").is_not_null()
        records = _decode(exact.filter(is_sound), schema)
    records = _nested_as_written(records, rows["text"].filter(is_sound), spellings)
    sampled = (key for text in exact.filter(is_sound)[:SAMPLE_RECORDS] for key in json.loads(text))
    filled = (column.name for column in records if column.count() and column.name != LINE)
    malformed = rows.filter(~is_sound).select(LINE, TEXT, message=pl.lit(NOT_AN_OBJECT))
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
            depth = _depths(texts.gather(rows)).clip(upper_bound=PATTERN_DEPTH).sort()[-1]
            within = _within_brackets(depth)
            member = rf"^\s*\{{{within}?{pl.escape_regex(spelling)}\s*:\s*([\[{{]{within}[\]}}])"
            written = texts.gather(rows).str.extract(member).fill_null(values.gather(rows))
            records = records.with_columns(values.scatter(rows, written))
    return records


def _within_brackets(depth: int) -> str:
    """A pattern for what may stand between a pair of brackets."""
    nested = rf"|[\[{{]{_within_brackets(depth - 1)}[\]}}]" if depth > 1 else ""
    return rf'(?:[^\[\]{{}}"]|{STRING}{nested})*'


def _declared_keys(texts: pl.Series, source: Source) -> dict[str, str]:
    """Each key, at any depth and as spelled, quotes and all, that means a declared column."""
    found = _each(texts, TEXT.str.extract_all(KEY).explode().drop_nulls().unique())
    declared = {}
    for spelling in found.str.strip_chars_end(": \t").sort():
        with suppress(ValueError):
            if name := headers.meanings([json.loads(spelling)], source)[0]:
                declared[spelling] = name
    return declared


def _numbers_as_text(keys: dict[str, str], source: Source) -> pl.Expr:
    """Quote the declared keys' numbers, which the parser would round to floats."""

    def member(spellings: list[str], number: str) -> str:
        return rf"([{{,]\s*(?:{'|'.join(map(pl.escape_regex, spellings))})\s*:\s*){number}"

    text = TEXT
    if source.decimal == ",":
        numeric = [key for key, name in keys.items() if source.dtypes[name].is_numeric()]
        fraction = member(numeric, r"(-?[0-9]+)\.([0-9]+(?:[eE][-+]?[0-9]+)?)")
        text = text.str.replace_all(fraction, '$1"$2,$3"')
    inexact = member(list(keys), r"(-?[0-9]+[.eE][-+.eE0-9]+|-?[0-9]{19,})")
    return text.str.replace_all(inexact, '$1"$2"')


def _depths(texts: pl.Series) -> pl.Series:
    brackets = texts.str.replace_all(STRING, "").str.extract_all(r"[\[\]{}]")
    steps = pl.element().is_in(["[", "{"]).cast(pl.Int32) * 2 - 1
    return brackets.list.eval(steps.cum_sum()).list.max()


def _check_depth(rows: pl.DataFrame) -> None:
    opened = TEXT.str.count_matches("[", literal=True) + TEXT.str.count_matches("{", literal=True)
    deep = rows.filter(opened > limits.JSON_DEPTH)
    deep = deep.filter(_depths(deep["text"]) > limits.JSON_DEPTH)
    if not deep.is_empty():
        raise UnreadableFile(
            f"A record is nested more than {limits.JSON_DEPTH} deep, which is the limit. "
            "Deliver flatter records.",
            line=deep[LINE][0],
        )
