"""Screening rejects the records that Pandera's own lazy validation fails, at any chunk size."""

import random

import pandera.polars as pa
import polars as pl
import pytest
from pandera.errors import SchemaErrors

from warehouse.records import REJECT
from warehouse.screening import portions
from warehouse.sources.chunks import Chunk
from warehouse.sources.formats import files, headers

A, B, WORD = pl.col("a"), pl.col("b"), pl.col("word")
TYPES = {"a": pl.Int64, "b": pl.Float64, "word": pl.String, "extra": pl.Int64}
CODES = pl.LazyFrame({"word": ["c", "b", "a", "ab", "ba"], "limit": [5, 10, 20, 30, 40]})
pytestmark = pytest.mark.filterwarnings("ignore::pandera.errors.SchemaWarning")


def select(expression, **options):
    return pa.Check(lambda data: data.lazyframe.select(expression), **options)


def reordering(query, is_reference, **options):
    """Pandera matches verdicts by position, so its copy of the check puts the rows back."""

    def check(data):
        if is_reference:
            return query(data.lazyframe.with_row_index()).sort("index").select("ok")
        return query(data.lazyframe).select("ok")

    return pa.Check(check, **options)


def random_schema(seed, is_reference):
    rng = random.Random(seed)

    def some(*checks):
        return rng.sample(checks, rng.randint(0, 2))

    def chance(share):
        return rng.random() < share

    def options():
        limit = rng.choice([None, 1])
        return {"ignore_na": chance(0.7), "raise_warning": chance(0.1), "n_failure_cases": limit}

    def moved(query):
        return reordering(query, is_reference, **options())

    def eager(data):
        return (data.lazyframe.collect()["a"].cum_sum() % 9 != 0).to_frame().lazy()

    checks = {
        "a": some(
            pa.Check.ge(0, **options()),
            pa.Check.notin([3, 4]),
            pa.Check.le(A.mean() + B + 9, **options()),
            pa.Check(lambda value: value % 7 != 0, element_wise=True, **options()),
            select(A.mean() + 15 >= A, **options()),
            pa.Check(eager, **options()),
        ),
        "b": some(
            pa.Check.in_range(-1.0, 8.0, **options()),
            pa.Check.ne(2.5),
            select(B.diff() < 8, **options()),
            moved(lambda rows: rows.sort("a", maintain_order=True).with_columns(ok=B.diff() < 8)),
        ),
        "word": some(pa.Check.str_matches("[a-c]+$"), pa.Check.str_length(1, 2, **options())),
        "extra": some(pa.Check.lt(8, **options()), select(pl.col("extra") != 1, **options())),
    }
    defaults = {"a": 1, "b": A / 2, "word": "a", "extra": 9}
    columns = {
        name: pa.Column(
            TYPES[name],
            own,
            nullable=chance(0.6),
            unique=chance(0.1),
            default=defaults[name] if chance(0.25) else None,
        )
        for name, own in checks.items()
    }
    extra = columns["extra"]
    extra.required = extra.default is not None or chance(0.5)
    # Pandera itself crashes on the default of a column that the frame lacks and is not given.
    adds = extra.default is not None or chance(0.5)
    on_frame = some(
        select(A + 5 >= B, **options()),
        select(pl.len().over(WORD) < 4),
        select(pl.all().is_not_null()),
        moved(lambda rows: rows.reverse().with_columns(ok=A > 2)),
        moved(
            lambda rows: rows.join(
                CODES, on="word", how="left", maintain_order="right"
            ).with_columns(ok=pl.col("limit") > A)
        ),
    )
    unique = rng.choice([None, None, None, ["a", "b"], [["word", "extra"]]])
    return pa.DataFrameSchema(
        columns, on_frame, unique=unique, add_missing_columns=adds, ordered=chance(0.5)
    )


def random_frame(rng):
    makers = [
        lambda: rng.randint(-3, 40),
        lambda: rng.randint(-4, 20) / 2,
        lambda: "".join(rng.choices("abcd", k=rng.randint(1, 3))),
        lambda: rng.randint(0, 9),
    ]
    rows = [
        [make() if rng.random() < 0.95 else None for make in makers]
        for _ in range(rng.randint(1, 25))
    ]
    frame = pl.DataFrame(rows, TYPES, orient="row")
    return frame.drop("extra") if rng.random() < 0.3 else frame


def pandera_finds(schema, frame):
    """The frame with its defaults, the rows that fail a check, and those that are only copies.

    None if Pandera refuses the frame's columns.
    """
    failing, copies = set(), set()
    try:
        filled = schema.validate(frame, lazy=True)
    except SchemaErrors as errors:
        filled = errors.data
        for error in errors.schema_errors:
            reason = error.reason_code.name
            if reason in ("COLUMN_NOT_IN_DATAFRAME", "ADD_MISSING_COLUMN_NO_DEFAULT"):
                return None
            rows = (~error.check_output["check_output"]).arg_true()
            (copies if "DUPLICATES" in reason else failing).update(rows)
    return filled, failing, copies - failing


@pytest.mark.parametrize("seed", range(100))
def test_the_rejected_records_are_panderas(run, monkeypatch, seed):
    rng = random.Random(-seed)
    frames = [random_frame(rng) for _ in range(rng.randint(1, 3))]

    def read(path, source, reader):
        frame = frames[int(path.stem) - 1]
        headers.match(frame.columns, source, headers.required(source))
        text = frame.cast(pl.String).with_columns(_line=pl.int_range(pl.len()))
        return map(Chunk, text.iter_slices(rng.choice([1, 3, 10])))

    monkeypatch.setattr(files, "read", read)
    monkeypatch.setattr(portions, "SMALL_BYTES", rng.choice([1, 200, 1 << 20]))
    outcome = run(random_schema(seed, is_reference=False), *[""] * len(frames))
    found = [pandera_finds(random_schema(seed, is_reference=True), frame) for frame in frames]
    refused = [(n, "halt", "SchemaDrift") for n, each in enumerate(found, 1) if each is None]
    assert outcome.file_faults() == refused
    if not any(found):
        return
    records = outcome.records
    assert set(outcome.faults("_record")) == set(
        records.filter(pl.col("_severity") > 0)[:, :1].rows()
    )
    for frame, each in zip(frames, found, strict=True):
        if each is None:
            continue
        filled, failing, copies = each
        own, records = records[: filled.height], records[filled.height :]
        assert own.select(filled.columns).equals(filled)
        # Pandera fails every copy of a unique value. Screening keeps the first acceptable one.
        for group in outcome.source.unique:
            columns, firsts = [name for name in group if name in filled.columns], {}
            for row in sorted(copies - failing) if set(group) & set(frame.columns) else ():
                if firsts.setdefault(filled.select(columns).row(row), row) != row:
                    failing.add(row)
        assert set((own["_severity"] == REJECT).arg_true()) == failing
