"""What must hold between the published star before a batch and the one after it."""

from collections import Counter

from tests.model.histories.published import PREFIXES, target
from tests.model.rule.gate import live


def keys_stay(table, before, after, owners):
    """A surrogate key never leaves its version. `owners` has the member of each key ever seen."""
    key = f"{table.name}_key"
    keys = {row[key]: row for row in after}
    assert len(keys) == len(after), "two versions share a key"
    for row in after:
        assert owners.setdefault((key, row[key]), row["id"]) == row["id"], f"reused key: {row}"
    spans = {(row["id"], row["valid_from"], row["valid_to"]): row[key] for row in after}
    members = {row["id"] for row in after}
    for old in before:
        same = spans.get((old["id"], old["valid_from"], old["valid_to"]), old[key])
        assert same == old[key], f"a version has a new key: {old}"
        if new := keys.get(old[key]):
            overlaps = new["valid_from"] < old["valid_to"] and old["valid_from"] < new["valid_to"]
            assert overlaps, f"a key has gone to another version: {old}"
        else:
            assert not (old["is_placeholder"] and old["id"] in members), f"not filled: {old}"


def undated_rows_stay(table, before, after):
    """A row without a date points at the current version, or at one that it pointed at before."""
    pinned = {(row["ref"], row["target_key"]) for row in before.get(table.name, ())}
    for row in after[table.name]:
        version = target(after, table, row)
        is_pinned = (row["ref"], row["target_key"]) in pinned
        assert not version or version["is_current"] or is_pinned, f"on an old version: {row}"


def counts_are_true(table, counts, before, after, stars):
    """`before` and `after` are the table's published rows, and `stars` the model's two stars."""
    counts = counts[f"{PREFIXES[table.kind]}_{table.name}"]
    assert min(vars(counts).values()) >= 0, counts
    deleted = (live(stars[0], table.name) - live(stars[1], table.name)).total()
    assert counts.deleted == deleted, f"{deleted} deleted, but {counts}"
    old, new = (Counter(tuple(row.items()) for row in rows) for rows in (before, after))
    if table.kind == "dimension":
        held = [{row["id"] for row in rows if row["is_placeholder"]} for rows in (before, after)]
        assert counts.placeholders == len(held[1] - held[0]), f"placeholders, but {counts}"
        rows = [dict(row) for row in (new - old) + (old - new)]
        changed = len({row["id"] for row in rows if not row["is_placeholder"]})
        changed -= deleted
    else:
        changed = (new - old).total()
    counted = counts.loaded + counts.released + counts.moved + counts.revised
    assert changed <= counted, f"{changed} changed, but {counts}"


def plan_is_true(table, plan, before, found):
    """The rows that a plan counts, and its sums, are those that its batch then published."""
    after = found[table.name]
    planned = plan.tables.get(f"{PREFIXES[table.kind]}_{table.name}")
    common = [c for c in (before or after or [{}])[0] if c in (after or before or [{}])[0]]
    old, new = (Counter(tuple(row[c] for c in common) for row in rows) for rows in (before, after))
    if not planned:
        assert old == new, f"the plan leaves out {table.name}"
        return
    assert planned.added - planned.removed == len(after) - len(before), planned
    is_filled = before and after and before[0].keys() != after[0].keys()
    entering = (new - old).total()
    assert entering <= planned.added + planned.changed <= (len(after) if is_filled else entering)
    for column, sums in planned.sums.items():
        real = [sum(row.get(column) or 0 for row in rows) for rows in (before, after)]
        assert [one or 0 for one in sums] == real, f"{column} sums to {real}, but {planned}"
