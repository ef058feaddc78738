"""A delivery restates a group, such as an order's lines, so that a row which it lacks is deleted.

For a bridge with a `weight`, only a delivery that gives a group all its weight restates it.
"""

from dataclasses import replace

from warehouse import sql
from warehouse.declarations.fact import Fact
from warehouse.log.changes import Changes
from warehouse.log.current import Classified
from warehouse.log.feed import Feed
from warehouse.log.relation import Relation
from warehouse.log.scope import Scope, of_keys

WEIGHT_TOLERANCE = 0.001


def whole_groups(changes: Changes, fact: Fact, feed: Feed, scope: Scope) -> Scope:
    """The scope, with every key that shares a group with one of its keys."""
    key, group = tuple(fact.key), tuple(fact.group)
    size = -1
    while scope.keys and size < (
        size := changes.count(scope.keys.select(f"DISTINCT {sql.names(key)}"))
    ):
        groups = scope.keys if set(group) <= set(key) else scope.of(feed.records)
        wider = of_keys(changes, key, [scope.keys, feed.records.matching(groups, group)])
        scope = replace(wider, has_null=wider.has_null or scope.has_null)
        if set(group) <= set(key):
            break
    return scope


def restated(changes: Changes, fact: Fact, records: Classified) -> tuple[Relation, Relation]:
    """The newest statement of each group, and the keys whose latest record it leaves out.

    Each record of the statement has the statement's place: a group that a rewritten file changes
    at all applies whole.
    """
    grain, group, key = fact.grain, sql.names(fact.group, "r"), sql.names(fact.key, "r")
    time = f"r.{sql.quote(fact.timed_by)}" if fact.timed_by else "0"
    in_file = f"PARTITION BY {group}, r.__delivery"
    counts = "r.__state IN ('accepted', 'unchanged')"
    if weight := getattr(fact, "weight", None):
        weighs = f"{counts} AND NOT {grain.is_marked_deleted()}"
        is_whole = _sums_to_one(weight, f"{weighs} AND {time} = r.__last", in_file)
        at_once = _sums_to_one(weight, weighs, f"{in_file}, {time}")
    else:  # A line whose key cannot be read may be any of them.
        is_whole = f"NOT bool_or({sql.any_null(fact.key, 'r')}) OVER ({in_file})"
        at_once = "FALSE"
    steps = {
        "listed": f"""
            SELECT r.*, max({time}) OVER (PARTITION BY {key}, r.__delivery) AS __last
            FROM {records.sorted} AS r
            WHERE r.__state <> 'void' AND NOT {sql.any_null(fact.group, "r")}
            QUALIFY bool_and(r.__ended IS NULL) OVER ({in_file})
        """,
        "stated": f"""
            SELECT r.*, max(r.__at) OVER ({in_file}) AS __stated_at,
                   CASE WHEN {is_whole} AND bool_or({counts}) OVER ({in_file})
                        THEN max({time}) OVER ({in_file})
                        WHEN {at_once} THEN {time} END AS __time
            FROM listed AS r
        """,
    }
    newest = changes.scratch(
        "newest",
        sql.steps(
            steps,
            f"""
            SELECT * FROM stated AS r WHERE r.__time IS NOT NULL
            QUALIFY rank() OVER (
                PARTITION BY {group} ORDER BY r.__time DESC, r.__stated_at DESC, r.__delivery DESC
            ) = 1
            """,
        ),
    )
    latest = records.changes.where("__ended IS NULL").first_of_each(
        tuple(fact.key), grain.sequence(direction="DESC")
    )
    older = f"""(
        SELECT r.* FROM {latest} AS r SEMI JOIN {newest} AS g
          ON {sql.equal("g", "r", fact.group)}
         AND (g.__time > {time} OR (g.__time = {time} AND g.__stated_at >= r.__at))
    )"""
    left_out = Relation(older, newest.count and latest.count).unmatched(newest, [*fact.key])
    return newest, changes.keep("left_out", left_out, fact.key)


def _sums_to_one(weight: str, counts: str, window: str) -> str:
    total = f"sum(CASE WHEN {counts} THEN r.{sql.quote(weight)} ELSE 0 END) OVER ({window})"
    return f"abs({total} - 1) <= {WEIGHT_TOLERANCE}"
