"""Random lines of a file. There are so few values that keys and times collide all the time."""

from tests.model.rule.log import UNSAID
from tests.model.rule.star import NO_MEMBER

# Loads happen at noon from 1 March on, so facts and changes fall before, between and after them.
_VALUES = {
    "id": [*"ABC" * 8, *"DDDEF", ""],
    "basket": [*"KKKL" * 8, ""],
    "size": [*"12" * 5, "3", "", "", "-1", "-1", "x"],
    "name": ["pp", "pp", "qq", ""],
    "born": ["e", "e", "f", ""],
    "ref": [*"ABC" * 3, "D", "E", "G", "", NO_MEMBER],
    "day": ["2025-02-01", "2025-02-15", "2025-03-02", "2025-03-03", "2025-03-20"],
    "changed": [*["2025-01-01", "2025-02-01", "2025-02-20"] * 5, "2025-03-03", "2025-03-04", "?"],
    "note": ["m", "n", ""],
    "seq": [*"112"],
    "ends": ["", "", "2025-01-31", "2025-02-10", "2025-03-04"],
    "op": [*"UUUD"],
    "weight": ["0.5", "0.25"],
}
_WEIGHTS = [["1.0"], ["0.5", "0.5"], ["0.25", "0.75"], ["0.5", "0.25", "0.25"]]


def new_rows(random, table, others):
    """`others` are the rows of the source's other files, which a new file may repeat."""
    if table.kind == "bridge":
        return [
            row for basket in random.choice(["K", "L", "KL"]) for row in _shares(random, basket)
        ]
    if table.snapshot and others and random.random() < 0.7:
        return edited(random, table, {row["id"]: row for row in others}.values())
    rows = [
        random.choice(others) if others and random.random() < 0.25 else _row(random, table)
        for _ in range(random.choice([1, 2, 3, 3, 4, 5, 7]))
    ]
    if random.random() < 0.6:
        identity = [c for c in (*table.key, *table.changed_at) if c in table.delivered]
        rows = {tuple(row.get(c) for c in identity or row): row for row in rows}.values()
    return list(rows)


def edited(random, table, rows):
    """The rows, with some corrected, dropped and added."""
    if table.kind == "bridge" and random.random() < 0.8:
        basket = random.choice("KL")
        kept = [row for row in rows if row["basket"] != basket]
        return kept + _shares(random, basket) * (random.random() < 0.8)
    found = []
    for row in rows:
        column = random.choice([c for c in table.delivered if c not in table.key])
        corrected = _sound(row | {column: _value(random, table, column)})
        found += random.choice([[row], [row], [row], [row], [corrected], [corrected], []])
    for _ in range(random.choice([0, 0, 1])):
        found.insert(random.randint(0, len(found)), _row(random, table))
    return [row for row in found if any(row.values())]


def mended(random, rows):
    """The rows, with each value that fails a screen put right."""
    bad = {"id": [""], "basket": [""], "size": ["-1", "x"], "changed": ["?"]}
    return [
        _sound(
            {c: random.choice(_VALUES[c][:3]) if v in bad.get(c, ()) else v for c, v in row.items()}
        )
        for row in rows
    ]


def _row(random, table):
    row = _sound({column: _value(random, table, column) for column in table.delivered})
    if row.get("op") == "D" and random.random() < 0.5:
        needed = (*table.key, *table.changed_at, "op")
        row = {column: value if column in needed else "" for column, value in row.items()}
    return row if any(row.values()) else _row(random, table)


def _value(random, table, column):
    if column in ("size", "name") and table.unchanged and random.random() < 0.3:
        return UNSAID
    if column in ("size", "name", "born") and table.partial and random.random() < 0.3:
        return ""
    return random.choice(_VALUES[column])


def _sound(row):
    """No version ends before it begins."""
    return row | {"ends": ""} if "" < row.get("ends", "") < row.get("changed", "") else row


def _shares(random, basket):
    weights = random.choice(_WEIGHTS)
    return [
        {
            "basket": basket,
            "ref": ref,
            "weight": weight,
            "size": random.choice("1112"),
            "name": "pp",
        }
        for ref, weight in zip(random.sample("ABCD", len(weights)), weights, strict=True)
    ]
