"""Random stars, their declarations, and the records that are delivered to them."""

from datetime import date
from functools import cache

import pandera.polars as pa

from tests.model.deliveries import Settings
from tests.model.tables import NOT_APPLICABLE_KEY
from warehouse import Dimension, Fact, Query, Reference, Source

# Loads happen at noon from 1 March on, so facts and changes fall before, between and after them.
VALUES = {
    "id": [*"ABC" * 10, *"D" * 4, None],
    "size": [*[1, 2] * 6, 3, None, None, -1, -1, "x"],
    "name": ["p", "p", "q", None],
    "born": ["e", "e", "f", None],
    "ref": [*"ABC" * 3, "D", "E", None, NOT_APPLICABLE_KEY],
    "invoice": [*"AABBCD"],
    "day": [date(2025, 2, 1), date(2025, 2, 15), *(date(2025, 3, n) for n in (2, 3, 5, 20))],
    "changed": [date(2025, 1, 1), date(2025, 2, 1), date(2025, 2, 20), date(2025, 3, 3)],
    "op": [*"UUUD"],
}
TYPES = {"size": int, "day": date, "changed": date}


def _delivery(random):
    return {
        "rewritten": random.choice([None, "append", "replace", "replace"]),
        "duplicates": random.choice([*["reject"] * 4, "first", "last", "last", "halt"]),
    }


def _reference(random, dimension):
    answers = [*["placeholder", "unknown", "suspend"] * 3, "reject", "reject", "halt"]
    nulls = ["unknown", "unknown", "not_applicable", "reject", "halt", "zero_or_blank"]
    return {
        "refers_to": dimension,
        "not_found": random.choice(answers),
        "null": random.choice(nulls),
    }


def _dimension(random, name, kinds, parent=None):
    kind = random.choice(kinds)
    columns = ("id", "size", "name", "born", *["ref"] * bool(parent))
    columns += ("changed",) * ("timed" in kind) + ("op",) * ("feed" in kind)
    return Settings(
        name,
        columns,
        snapshot=kind == "snapshot",
        partial="feed" in kind and random.random() < 0.5,
        **_delivery(random),
        **(_reference(random, parent) if parent else {}),
    )


def _sales(random, *columns):
    columns = ("id", "size", "ref", *["day"] * (random.random() < 0.7), *columns)
    return Settings("sales", columns, **_delivery(random), **_reference(random, "customer"))


def plain(random):
    return _dimension(random, "customer", ["plain"]), _sales(random)


def timed(random):
    return _dimension(random, "customer", ["timed"]), _sales(random)


def snapshots(random):
    return _dimension(random, "customer", ["snapshot"]), _sales(random)


def feeds(random):
    columns = random.choice([("changed",), ("op",), ("changed", "op"), ("changed", "op")])
    return _dimension(random, "customer", ["feed", "timed feed"]), _sales(random, *columns)


def snowflake(random):
    kinds = ["plain", "timed", "timed feed", "snapshot"]
    region = _dimension(random, "region", kinds)
    return region, _dimension(random, "customer", kinds, "region"), _sales(random)


def header_and_lines(random):
    """No file repeats a key: whether a join may find two headers has tests of its own."""
    invoices = Settings("invoices", ("id", "size", "ref", "day"), _delivery(random)["rewritten"])
    lines = Settings(
        "sales",
        ("id", "size", "invoice"),
        _delivery(random)["rewritten"],
        refers_to="customer",
        not_found=random.choice(["placeholder", "unknown", "suspend"]),
        join=random.choice(["INNER", "LEFT"]),
    )
    return _dimension(random, "customer", ["plain", "timed"]), invoices, lines


SCENARIOS = [plain, timed, snapshots, feeds, snowflake, header_and_lines]


def random_row(random, settings):
    row = {column: random.choice(VALUES[column]) for column in settings.columns}
    return row if any(row.values()) else random_row(random, settings)


def random_file(random, settings, before=None, others=()):
    """New rows, or `before` with some rows kept, corrected, dropped and added."""
    if before is None and others and random.random() < 0.1:
        return random.choice(others)
    rows = []
    for row in before or ():
        column = random.choice(settings.columns[1:])
        corrected = row | {column: random.choice(VALUES[column])}
        rows += random.choice([[row], [row], [row], [corrected], [corrected], []])
    repeats = [row for other in others for row in other]
    for _ in range(random.randint(0, 2) if before else random.randint(1, 5)):
        is_repeat = repeats and random.random() < 0.3
        row = random.choice(repeats) if is_repeat else random_row(random, settings)
        rows.insert(random.randint(0, len(rows)), row)
    has_repeats = settings.name != "invoices" and not settings.join
    if not has_repeats or random.random() < (0.8 if settings.duplicates == "halt" else 0.4):
        rows = {row["id"]: row for row in rows}.values()
    return tuple(row for row in rows if any(row.values()))


@cache
def _source(name, columns, rewritten, least):
    declared = {
        column: pa.Column(
            TYPES.get(column, str),
            pa.Check.ge(least) if column == "size" else None,
            nullable=column in ("size", "name", "born", "ref"),
        )
        for column in columns
    }
    return Source(name, pa.DataFrameSchema(declared), rewritten=rewritten, error_limit=None)


def declare(site, star, least):
    sources = {s.name: _source(s.name, s.columns, s.rewritten, least) for s in star}
    dimensions, facts = {}, []
    for settings in star:
        name, source = settings.name, sources[settings.name]
        common = {
            "key": "id",
            "duplicates": settings.duplicates,
            "changed_at": "changed" if "changed" in settings.columns else None,
            "deleted_when": {"op": "D"} if "op" in settings.columns else {},
        }
        if settings.refers_to:
            common["references"] = Reference(
                dimensions[settings.refers_to],
                "ref",
                role="target",
                not_found=settings.not_found,
                null=settings.null,
                not_applicable=[NOT_APPLICABLE_KEY],
            )
        if settings.join:
            sql = f"""
                SELECT s.*, i.ref, i.day
                FROM sales AS s {settings.join} JOIN invoices AS i ON i.id = s.invoice
            """
            source = Query("lines", sql, sources=[source, sources["invoices"]])
        if name == "sales":
            facts.append(
                Fact(name, source, date="day" if "day" in source.columns else None, **common)
            )
        elif name != "invoices":
            history = {"snapshot": settings.snapshot, "partial": settings.partial}
            dimensions[name] = Dimension(
                name, source, type2="size", type0="born", **history, **common
            )
    site.declare(list(dimensions.values()), facts)
