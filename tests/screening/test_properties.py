"""Screening agrees with Pandera on the whole typed frame, and with Python on exact numbers."""

import random
from decimal import ROUND_HALF_UP, Decimal, localcontext

import pandera.polars as pa
import polars as pl
import pytest
from pandera.errors import SchemaErrors

from warehouse.screening import portions
from warehouse.sources.chunks import Chunk
from warehouse.sources.formats import files


def select(expression, **options):
    return pa.Check(lambda data: data.lazyframe.select(expression), **options)


def random_schema(rng):
    def some(*checks):
        return rng.sample(checks, rng.randint(0, 2))

    nulls = {"ignore_na": rng.random() < 0.7}
    a, b, word = pl.col("a"), pl.col("b"), pl.col("word")
    checks = {
        "a": some(
            pa.Check.ge(0, **nulls),
            pa.Check.notin([3, 4]),
            pa.Check(lambda value: value % 7 != 0, element_wise=True),
            select(a <= a.mean() + 15, **nulls),
        ),
        "b": some(pa.Check.in_range(-1.0, 8.0, **nulls), pa.Check.ne(2.5), select(b.diff() < 8)),
        "word": some(pa.Check.str_matches("[a-c]+$"), pa.Check.str_length(1, 2, **nulls)),
    }
    types = {"a": int, "b": float, "word": str}
    columns = {
        name: pa.Column(types[name], own, nullable=rng.random() < 0.6, unique=rng.random() < 0.15)
        for name, own in checks.items()
    }
    on_frame = some(select(a + 5 >= b, **nulls), select(pl.len().over(word) < 4))
    return pa.DataFrameSchema(columns, on_frame, unique=["a", "b"] if rng.random() < 0.2 else None)


def random_frame(rng):
    makers = {
        "a": lambda: rng.randint(-3, 40),
        "b": lambda: rng.randint(-4, 20) / 2,
        "word": lambda: "".join(rng.choices("abcd", k=rng.randint(1, 3))),
    }
    rows = [
        [make() if rng.random() < 0.9 else None for make in makers.values()]
        for _ in range(rng.randint(1, 25))
    ]
    return pl.DataFrame(rows, {"a": pl.Int64, "b": pl.Float64, "word": pl.String}, orient="row")


def pandera_finds(schema, frame):
    """The rows that fail a check, and those that are only copies."""
    failing, copies = set(), set()
    try:
        schema.validate(frame, lazy=True)
    except SchemaErrors as errors:
        for error in errors.schema_errors:
            rows = (~error.check_output["check_output"]).arg_true()
            (copies if "DUPLICATES" in error.reason_code.name else failing).update(rows)
    return failing, copies - failing


@pytest.mark.parametrize("seed", range(80))
def test_the_failing_records_are_panderas_at_any_chunk_size(run, monkeypatch, seed):
    rng = random.Random(seed)
    schema, frames = random_schema(rng), [random_frame(rng) for _ in range(rng.randint(1, 3))]

    def read(path, source):
        text = frames[int(path.stem) - 1].cast(pl.String).with_columns(_line=pl.int_range(pl.len()))
        return map(Chunk, text.iter_slices(rng.choice([1, 3, 10, 100])))

    monkeypatch.setattr(files, "read", read)
    monkeypatch.setattr(portions, "SMALL_BYTES", rng.choice([1, 200, 1 << 20]))
    outcome = run(schema, *[""] * len(frames))
    assert outcome.screened.file_faults == []
    records = outcome.records
    assert set(outcome.faults("_record")) == set(records.filter(_severity=3)[:, :1].rows())
    for frame in frames:
        own, records = records[: frame.height], records[frame.height :]
        assert own.select(frame.columns).equals(frame)
        failing, copies = pandera_finds(schema, frame)
        for columns in outcome.source.unique:
            firsts = {}
            for row in sorted(copies - failing):
                if firsts.setdefault(frame.select(columns).row(row), row) != row:
                    failing.add(row)
        assert set((own["_severity"] > 0).arg_true()) == failing


@pytest.mark.parametrize("rounds", [False, True])
@pytest.mark.parametrize("scale", [0, 2, 5])
def test_a_decimal_is_exact_or_rounded_as_sql_rounds(run, scale, rounds):
    rng = random.Random(scale)

    def digits(least):
        return "".join(rng.choices("0000145599", k=rng.randint(least, rng.choice([3, 8, 45]))))

    def expected(text):
        value = Decimal(text).quantize(Decimal(1).scaleb(-scale), ROUND_HALF_UP)
        return (
            value
            if abs(value) < 10 ** (12 - scale) and (rounds or value == Decimal(text))
            else None
        )

    texts = [
        rng.choice(["", "-", "+"])
        + rng.choice([digits(1), f"{digits(1)}.{digits(0)}", f".{digits(1)}"])
        + rng.choice(["", "", f"e{rng.randint(-6, 6)}", f"E{rng.randint(-50, 50):+}"])
        for _ in range(3000)
    ]
    schema = {"x": pa.Column(pl.Decimal(12, scale))}
    plain = [text for text in texts if "e" not in text.lower()]
    for column in (texts, plain):
        values = run(schema, "\n".join(["x", *column]), round=["x"] * rounds).records["x"]
        with localcontext(prec=200):
            assert values.to_list() == [expected(text) for text in column]
