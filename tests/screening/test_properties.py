"""Screening agrees with Python on exact numbers."""

import random
from decimal import ROUND_HALF_UP, Decimal, localcontext

import pandera.polars as pa
import polars as pl
import pytest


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
