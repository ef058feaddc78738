"""From a key's changes to its current values."""

from warehouse import sql
from warehouse.declarations.grain import Grain
from warehouse.log.changes import Changes
from warehouse.log.current import Classified
from warehouse.log.feed import Feed
from warehouse.log.relation import Relation, together


def merged(feed: Feed, grain: Grain, rows: str, columns: list[str], in_order: str) -> str:
    """These rows, where a value that a record does not give is that of the record before.

    `in_order` is the window of one key's records. `__known_<n>` says whether any record so far has
    had the n-th of the feed's `omittable` columns.
    """
    said = {column: f"__said_{n}" for n, column in enumerate(feed.omittable)}
    partition, _, order = in_order.partition(" ORDER BY ")
    listed = {column: f"r.{sql.quote(column)}" for column in columns}
    for column in feed.columns.keys() - {*grain.identity, *grain.deleted_when}:
        value = listed[column]
        if column in grain.keep_first:
            listed[column] = f"first_value({value} IGNORE NULLS) OVER ({_firsts(grain, in_order)})"
        elif grain.is_partial:
            listed[column] = f"last_value({value} IGNORE NULLS) OVER ({in_order})"
        elif column in said:
            window = f"{partition}, r.{said[column]} ORDER BY {order}"
            listed[column] = f"first_value({value}) OVER ({window})"
    listed |= {name.replace("said", "known"): f"r.{name} > 0" for name in said.values()}
    counts = "".join(
        f", sum(CASE WHEN {feed.omits(column)} THEN 0 ELSE 1 END) OVER ({in_order}) AS {name}"
        for column, name in said.items()
    )
    return f"SELECT {sql.selecting(listed)} FROM (SELECT r.*{counts} FROM {rows} AS r) AS r"


def _firsts(grain: Grain, in_order: str) -> str:
    """The window in which a key's first value comes first. Of two that tie, that is the later."""
    if not grain.changed_at:
        return in_order
    times = ", ".join(f"{column} NULLS FIRST" for column in sql.qualified(grain.changed_at, "r"))
    return f"""{in_order.partition(" ORDER BY ")[0]} ORDER BY {times}, r.__at DESC, r._record DESC
        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"""


def last_changes(changes: Changes, feed: Feed, grain: Grain, standing: Relation) -> Relation:
    """The last of each key's sorted changes, with its values merged. It may be a deletion."""
    if not standing or not grain.key:
        return standing
    key, columns = sql.names(grain.key, "r"), [*feed.columns, "_record", "_severity"]
    columns += ["_batch", "__outcome", "__omitted", "__at"]
    steps = {"changes": f"SELECT * FROM {standing} AS r WHERE NOT r.__is_unchanged"}
    if grain.is_partial or grain.keep_first or feed.omittable:
        # A key that returns after a deletion starts afresh.
        ends = f"CASE WHEN {grain.is_deletion()} THEN 1 ELSE 0 END"
        steps["lives"] = f"""
            SELECT r.*, sum({ends}) OVER (PARTITION BY {key} ORDER BY {grain.sequence()}) - {ends}
                        AS __life
            FROM changes AS r
        """
        in_order = f"PARTITION BY {key}, r.__life ORDER BY {grain.sequence()}"
        steps["merged"] = merged(feed, grain, "lives", columns, in_order)
    latest = f"row_number() OVER (PARTITION BY {key} ORDER BY {grain.sequence(direction='DESC')})"
    result = f"SELECT {sql.names(columns, 'r')} FROM {list(steps)[-1]} AS r QUALIFY {latest} = 1"
    return changes.scratch("latest", sql.steps(steps, result))


def current(changes: Changes, feed: Feed, grain: Grain, records: Classified) -> Relation:
    """Each key's latest record, unless that deletes it. Without a key, every standing record."""
    last = last_changes(changes, feed, grain, records.changes.where("__ended IS NULL"))
    rows = together([records.single, last], [*feed.columns, "_record", "_severity", "__outcome"])
    return rows.where(f"NOT {grain.is_deletion()}")
