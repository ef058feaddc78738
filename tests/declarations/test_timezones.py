"""A name that is no time zone gets the zone that was meant, or none."""

import pytest

from warehouse import DeclarationError, Warehouse


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        ("PST", "Did you mean 'America/Los_Angeles'?"),
        ("pdt", "Did you mean 'America/Los_Angeles'?"),
        ("ET", "Did you mean 'America/New_York'?"),
        ("Pacific Standard Time", "Did you mean 'America/Los_Angeles'?"),
        ("CST", "Did you mean 'America/Chicago' or 'Asia/Shanghai'?"),
        ("CEST", "Did you mean 'Europe/Paris'?"),
        ("New York", "Did you mean 'America/New_York'?"),
        ("UTC+2", "Name a region and a city"),
        ("GMT+2", "Name a region and a city"),
        ("XST", "Name a region and a city"),
    ],
)
def test_the_advice_keeps_the_hours(wrong, advice):
    with pytest.raises(DeclarationError) as refusal:
        Warehouse(timezone=wrong)
    assert f"is not a time zone. {advice}" in str(refusal.value)
