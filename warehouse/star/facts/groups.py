"""A delivery restates a group, such as an order's lines, so that a row which it lacks is deleted.

For a bridge with a `weight`, only a delivery that gives a group all its weight restates it.
"""

from dataclasses import replace

from warehouse import sql
from warehouse.declarations.fact import Fact
from warehouse.log.changes import Changes
from warehouse.log.current import Classified
from warehouse.log.feed import Feed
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


def restated(changes: Changes, fact: Fact, records: Classified) -> Classified:
    """The records, once the statements of their groups apply. The sorted gain `__is_left_out`.

    A record ends, with its key's earlier ones, when a later statement of its group leaves its key
    out. One that a rewritten file repeats takes the place of that statement: a group that the file
    changes at all applies whole.
    """
    if not records.sorted:
        return records
    grain, group, key = fact.grain, sql.names(fact.group, "r"), sql.names(fact.key, "r")
    line = list(dict.fromkeys([*fact.group, *fact.key]))
    time, stands = _time(fact), "r.__state = 'accepted' AND r.__ended IS NULL"
    statements = changes.scratch("statements", _statements(fact, records))
    own = {c: f"r.{sql.quote(c)}" for c in (*records.columns, "__delivery", "__state", "__content")}
    ended = {"__ended": "coalesce(r.__ended, CASE WHEN r.__is_left_out THEN r.__at END)"}
    in_order = f"PARTITION BY {sql.names(grain.identity, 'r')}, {stands} ORDER BY r.__at, r._record"
    last_first = grain.sequence(direction="DESC")
    steps = {
        "repeats": f"""
            SELECT {key}, r.__at, r.__content, max(r.__stated_at) AS __stated_at
            FROM {statements} AS r WHERE r.__state = 'unchanged' GROUP BY {key}, r.__at, r.__content
        """,
        "placed": f"""
            SELECT {sql.selecting(own)}, r.__ended, coalesce(p.__stated_at, r.__at) AS __at
            FROM {records.sorted} AS r
            LEFT JOIN repeats AS p ON {sql.equal("p", "r", [*fact.key, "__at", "__content"])}
        """,
        # The newest statements list a key for so many turns on end, and the one before them not.
        "runs": f"""
            SELECT {sql.names(line, "r")}, max(r.__turn) AS __turns FROM (
                SELECT r.* FROM {statements} AS r QUALIFY r.__turn = dense_rank()
                    OVER (PARTITION BY {sql.names(line, "r")} ORDER BY r.__turn)
            ) AS r GROUP BY {sql.names(line, "r")}
        """,
        "turns": f"""
            SELECT DISTINCT {group}, r.__turn, r.__time, r.__stated_at FROM {statements} AS r
        """,
        "judged": f"""
            SELECT r.*, bool_or(coalesce(
                {stands}
                AND (g.__time > {time} OR (g.__time = {time} AND g.__stated_at >= r.__at)), FALSE
            )) OVER (PARTITION BY {key} ORDER BY {last_first}) AS __is_left_out
            FROM placed AS r LEFT JOIN runs AS u ON {sql.equal("u", "r", line)}
            LEFT JOIN turns AS g
              ON {sql.equal("g", "r", fact.group)} AND g.__turn = coalesce(u.__turns, 0) + 1
        """,
        "ended": f"SELECT {sql.selecting(own | ended)}, r.__at, r.__is_left_out FROM judged AS r",
    }
    is_unchanged = f"{stands} AND coalesce(r.__content = lag(r.__content) OVER ({in_order}), FALSE)"
    result = f"SELECT r.*, {is_unchanged} AS __is_unchanged FROM ended AS r"
    return replace(records, sorted=changes.scratch("restated", sql.steps(steps, result)))


def _statements(fact: Fact, records: Classified) -> str:
    """The records that restate a group. The newest statement of each has the `__turn` 1."""
    grain, group, key = fact.grain, sql.names(fact.group, "r"), sql.names(fact.key, "r")
    time, in_file = _time(fact), f"PARTITION BY {group}, r.__delivery"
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
            SELECT r.*, max({time}) OVER (PARTITION BY {key}, r.__delivery) AS __last,
                   max(r.__at) OVER (PARTITION BY {group}, d.__file ORDER BY r.__delivery)
                       AS __stated_at
            FROM {records.sorted} AS r JOIN {records.deliveries} AS d ON d.__delivery = r.__delivery
            WHERE r.__state <> 'void' AND NOT {sql.any_null(fact.group, "r")}
            QUALIFY bool_and(r.__ended IS NULL) OVER ({in_file})
        """,
        "stated": f"""
            SELECT r.*,
                   CASE WHEN {is_whole} AND bool_or({counts}) OVER ({in_file})
                        THEN max({time}) OVER ({in_file})
                        WHEN {at_once} THEN {time} END AS __time
            FROM listed AS r
        """,
    }
    newest_first = "r.__time DESC, r.__stated_at DESC, r.__delivery DESC"
    turn = f"dense_rank() OVER (PARTITION BY {group} ORDER BY {newest_first})"
    result = f"SELECT r.*, {turn} AS __turn FROM stated AS r WHERE r.__time IS NOT NULL"
    return sql.steps(steps, result)


def _time(fact: Fact) -> str:
    return f"r.{sql.quote(fact.timed_by)}" if fact.timed_by else "0"


def _sums_to_one(weight: str, counts: str, window: str) -> str:
    total = f"sum(CASE WHEN {counts} THEN r.{sql.quote(weight)} ELSE 0 END) OVER ({window})"
    return f"abs({total} - 1) <= {WEIGHT_TOLERANCE}"
