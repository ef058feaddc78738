"""Date the rows of snapshots that have a `changed_at`. The newest is the truth from its date on.

A snapshot's date is the one in its path, or else that of its load. Of a member's rows in it:

- The newest that is not after that date is the member's state. If that has changed, or gone, but
  its `changed_at` has not advanced, it dates from the snapshot.
- Later rows are planned changes. The next snapshot withdraws those that are still to come, and
  lists again those that are still planned.
- Older rows are plain history.
"""

from collections.abc import Callable

from warehouse import sql
from warehouse.declarations.grain import Grain
from warehouse.log.clock import END
from warehouse.log.relation import Relation
from warehouse.records import ABSENT


def dated_rows(grain: Grain, deliveries: Relation, own: Callable[..., str]) -> dict[str, str]:
    """The steps from a timeline's `said` to its `heard`. `own` lists a timeline's columns."""
    member = f"PARTITION BY {sql.names(grain.key, 'r')}"
    in_turn = f"{member} ORDER BY r.__turn, r._at, r._record"
    earlier = f"{in_turn} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
    later = f"{in_turn} ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING"
    next_ones = f"{member} ORDER BY r.__turn RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING"
    newest = f"{member}, r.__snapshot, r.__is_planned ORDER BY {grain.sequence(direction='DESC')}"
    same_change = f"PARTITION BY {sql.names(grain.identity, 'r')}"
    floor = f"max(CASE WHEN r.__has_stalled THEN r.__date END) OVER ({earlier})"
    dated = f"CASE WHEN r.__has_stalled OR r._at <= {floor} THEN r.__date ELSE r._at END"
    is_absent = f"coalesce(r.__outcome = '{ABSENT}', FALSE)"
    date = "CASE WHEN r.__state = 'accepted' THEN least(r.__at, r.__taken_at) ELSE r.__taken_at END"
    placed = own(_at=f"CASE WHEN {is_absent} THEN {date} ELSE r._at END", __at="r.__place")
    return {
        # A rewritten file keeps its place, for a member of which it says nothing new.
        "listed": f"""
            SELECT r.*, d.__taken_at, coalesce(d.__snapshot, d.__delivery) AS __snapshot,
                   r._at > d.__taken_at AND NOT {is_absent} AS __is_planned,
                   max(r.__at) OVER ({member}, d.__file ORDER BY r.__delivery) AS __file_at,
                   bool_or(r.__waits) OVER ({same_change}, d.__file, r.__content) AS __is_held
            FROM said AS r JOIN {deliveries} AS d ON d.__delivery = r.__delivery
        """,
        "in_turn": f"""
            SELECT r.*, dense_rank() OVER ({member} ORDER BY r.__place, r.__snapshot) AS __turn
            FROM (
                SELECT r.*, max(r.__file_at) OVER ({member}, r.__snapshot) AS __place
                FROM listed AS r
            ) AS r
        """,
        "ranked": f"""
            SELECT {placed}, r.__content, r.__is_held, r.__turn, {is_absent} AS __is_absent,
                   {date} AS __date,
                   r.__is_planned OR row_number() OVER ({newest}) = 1 AS __is_newest
            FROM in_turn AS r
            QUALIFY NOT r.__is_planned
                 OR r._at <= coalesce(min(r.__taken_at) OVER ({next_ones}), {END})
        """,
        "news": f"""
            SELECT * FROM ranked AS r WHERE r.__is_newest AND NOT r.__is_held
            QUALIFY r.__content IS DISTINCT FROM lag(r.__content) OVER ({in_turn})
        """,
        "stalled": f"""
            SELECT r.*, r.__is_absent OR coalesce(r._at <= lag(r._at) OVER ({in_turn}), FALSE)
                        AS __has_stalled
            FROM news AS r
        """,
        "dated": f"SELECT {own(_at=dated)}, r.__turn FROM stalled AS r",
        "upheld": f"""
            SELECT {own()} FROM dated AS r
            QUALIFY r._at < coalesce(min(r._at) OVER ({later}), {END})
        """,
        "history": f"""
            SELECT * FROM ranked AS r WHERE NOT r.__is_held
            QUALIFY r.__content IS DISTINCT FROM
                    lag(r.__content) OVER ({same_change} ORDER BY r.__turn)
        """,
        "heard": f"""
            SELECT * FROM upheld
            UNION ALL SELECT {own()} FROM history AS r WHERE NOT r.__is_newest
        """,
    }
