"""Look at JSON objects as they are written, for what a parser would lose."""

import polars as pl

PATTERN_DEPTH = 50
"""About as deep as a regular expression may nest."""

STRING = r'"(?:[^"\\]|\\.)*"'


def brackets_opened(texts: pl.Series) -> pl.Series:
    """Quick to count, and never less than the depth."""
    return texts.str.count_matches("[", literal=True) + texts.str.count_matches("{", literal=True)


def depths(texts: pl.Series) -> pl.Series:
    brackets = texts.str.replace_all(STRING, "").str.extract_all(r"[\[\]{}]")
    steps = pl.element().is_in(["[", "{"]).cast(pl.Int32) * 2 - 1
    return brackets.list.eval(steps.cum_sum()).list.max()


def value_of(texts: pl.Series, key: str, *, last: bool = False) -> pl.Series:
    """The first or the last value that each object gives to a key, spelled with its quotes."""
    within = _within_brackets(depths(texts))
    value = rf'[\[{{]{within}[\]}}]|{STRING}|[^\s,\[\]{{}}"]+'
    before = within if last else f"{within}?"
    return texts.str.extract(rf"^\s*\{{{before}{pl.escape_regex(key)}\s*:\s*({value})")


def with_two_values(texts: pl.Series, key: str) -> pl.Series:
    """The rows that repeat a key with another value. Some parsers take the first, some the last."""
    member = rf"{_within_brackets(brackets_opened(texts))}{pl.escape_regex(key)}\s*:"
    rows = texts.str.contains(rf"^\s*\{{{member}{member}").arg_true()
    twice = texts.gather(rows)
    return rows.filter(value_of(twice, key) != value_of(twice, key, last=True))


def _within_brackets(depths: pl.Series) -> str:
    """A pattern for what may stand between a pair of brackets, in objects of these depths."""
    pattern = nested = ""
    for _ in range(max(depths.clip(upper_bound=PATTERN_DEPTH).unique(), default=1)):
        pattern = rf'(?:[^\[\]{{}}"]|{STRING}{nested})*'
        nested = rf"|[\[{{]{pattern}[\]}}]"
    return pattern
