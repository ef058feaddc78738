"""Values that must not disagree across loads: unique columns, and the levels of a hierarchy.

A record claims its value from its place in the order until a later record of its key replaces it.
Of two claims that overlap and disagree, the one that was there first wins.
"""

from collections.abc import Callable
from dataclasses import dataclass

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.log.changes import Changes
from warehouse.log.clock import END
from warehouse.log.current import classify
from warehouse.log.feed import Feed
from warehouse.log.relation import Relation, together
from warehouse.log.scope import of_keys
from warehouse.records import UNJOINED
from warehouse.star.target import Target

STRICT = ("reject", "halt")


@dataclass(frozen=True)
class Dependency:
    """Rows that agree on `columns` must agree on `determined`."""

    columns: tuple[str, ...]
    determined: tuple[str, ...]
    action: str
    complaint: str


def dependencies(target: Target) -> list[Dependency]:
    table, on_error = target.table, {**target.source.sources[0].on_error, **target.source.on_error}
    if table is None:
        return []
    found = [
        Dependency(
            group,
            target.key or ("_record",),
            on_error.get("unique") or on_error.get(group[0]) or "reject",
            "must be unique, and already belongs to",
        )
        for group in target.source.unique
        if not target.key or not set(target.key) <= set(group)
    ]
    for level, parent in table.determines.items() if isinstance(table, Dimension) else ():
        found.append(Dependency((level,), (parent,), "reject", f"already has {parent}"))
    return found


def standing(changes: Changes, target: Target) -> Relation:
    """The rows that stand for their key today."""
    rows = changes.table(target.presented)
    if isinstance(target.table, Dimension):
        key = target.table.surrogate_key
        return rows.where(f"is_current AND NOT is_deleted AND NOT is_placeholder AND {key} > 0")
    return rows


def conflicts(
    changes: Changes,
    target: Target,
    feed: Feed,
    news: Relation,
    is_arriving: str,
    waiting: Callable[[Relation], Relation],
) -> Relation:
    """A failure for each arriving record that loses its claim, with its dependency's action.

    The feed's records have `__is_rejected`. `waiting` picks those that lack a member: they claim
    their new value, and do not give up the old.
    """
    wanted = dependencies(target)
    if not wanted or not news or not (rows := _concerned(changes, target, feed, news, wanted)):
        return Relation()
    records = classify(changes, feed, target.grain, rows)
    columns = [*records.columns, "__at"]
    claims = together([records.placed_singles, records.changes.where("__ended IS NULL")], columns)
    held = waiting(claims)
    waits = f"r._record IN (SELECT _record FROM {held} AS w)" if held else "FALSE"
    listed = f"r.*, coalesce({is_arriving}, FALSE) AS __is_new, {waits} AS __waits"
    claims, lost = changes.materialize("claims", claims.select(listed)), Relation()
    if not claims:
        return claims
    strict = [dependency for dependency in wanted if dependency.action in STRICT]
    # A rejected record leaves its key's old value standing, which may conflict in turn.
    while strict:
        losers = sql.union(f"({_losers(target, d, claims.without(lost))})" for d in strict)
        first = changes.scratch(
            "lost", f"SELECT * FROM {losers} AS r QUALIFY r.__at = min(r.__at) OVER ()"
        )
        if not first:
            break
        lost = changes.materialize("lost", together([lost, first], _LOST)) if lost else first
    tolerated = [
        changes.scratch("tolerated", _losers(target, dependency, claims.without(lost)))
        for dependency in wanted
        if dependency not in strict
    ]
    return together([lost, *tolerated], _LOST)


_LOST = ["_record", "record_id", "screen", "column_name", "reason", "value", "action", "message"]


def _concerned(
    changes: Changes, target: Target, feed: Feed, news: Relation, wanted: list[Dependency]
) -> Relation:
    """All records of each key that has ever had a value to which there are several meanings."""
    accepted, disputed = feed.records.where("NOT __is_rejected"), []
    for dependency in wanted:
        columns, meaning = dependency.columns, sql.hashed(dependency.determined)
        rows = accepted.where(f"NOT {sql.any_null(columns, 'r')}")
        rows = rows.matching(news, columns) if feed.earlier_order.placed else rows
        values = changes.scratch(
            "disputed",
            f"""
            SELECT {sql.hashed(columns)} AS hashed FROM {rows} AS r
            GROUP BY 1 HAVING min({meaning}) <> max({meaning})
            """,
        )
        if values:
            disputed.append(
                accepted.where(f"{sql.hashed(columns)} IN (SELECT hashed FROM {values})")
            )
    if target.key and disputed:
        return changes.materialize(
            "concerned", of_keys(changes, target.key, disputed).of(feed.records)
        )
    return changes.materialize("concerned", feed.records.among(*disputed))


def _losers(target: Target, dependency: Dependency, claims: Relation) -> str:
    grain, columns = target.grain, dependency.columns
    meaning, label = f"coalesce({sql.as_text(dependency.determined, 'r')}, '')", ", ".join(columns)
    value, of_key = (
        sql.as_text(columns, "r"),
        f"PARTITION BY {sql.names(grain.key or ['_record'], 'r')}",
    )
    is_said = f"({value} IS NOT NULL OR {grain.is_deletion()})" if grain.is_partial else "TRUE"
    said = sql.hashed([*columns, *dependency.determined], "r")
    claim = f"CASE WHEN NOT {grain.is_deletion()} THEN {said} END"
    in_order = f"{of_key} ORDER BY {grain.sequence()}"
    later = f"{of_key} ORDER BY {grain.sequence(direction='DESC')}"
    later += " ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
    # Within one snapshot, what most of its records say wins.
    votes = "count(*) OVER (PARTITION BY __value, __meaning, __at)" if grain.is_snapshot else "0"
    owner = (
        "'another record'" if dependency.determined == ("_record",) else "'''' || __first || ''''"
    )
    steps = {
        "compared": f"""
            SELECT r.*, {claim} IS DISTINCT FROM lag({claim}) OVER ({in_order}) AS __is_changed
            FROM {claims} AS r WHERE {is_said}
        """,
        # A record that repeats its key's claim has the standing of the one that first made it.
        "numbered": f"""
            SELECT r.*, sum(CASE WHEN r.__is_changed THEN 1 ELSE 0 END) OVER ({in_order}) AS __claim
            FROM compared AS r
        """,
        "spans": f"""
            SELECT {target.naming("r")}, {value} AS __value, {meaning} AS __meaning, r.__at,
                   NOT {grain.is_deletion()} AND r.__outcome IS NULL AS __is_live,
                   r.__is_new AND r.__is_changed AS __is_new,
                   bool_and(r.__is_new) OVER ({of_key}, r.__claim) AS __is_new_claim,
                   coalesce(min(CASE WHEN NOT r.__waits
                                      AND r.__outcome IS DISTINCT FROM '{UNJOINED}'
                                     THEN r.__at END) OVER ({later}), {END}) AS __until
            FROM numbered AS r
        """,
        "counted": f"""
            SELECT r.*, {votes} AS __votes FROM spans AS r
            WHERE __is_live AND __value IS NOT NULL AND __at < __until
        """,
        "ranked": """
            SELECT r.*, row_number() OVER (
                PARTITION BY __value ORDER BY __is_new_claim, __at, __votes DESC, _record
            ) AS __rank
            FROM counted AS r
        """,
        "owners": """
            SELECT __value, __meaning, __at, __until, min(__rank) AS __rank FROM ranked
            GROUP BY __value, __meaning, __at, __until
        """,
        "judged": """
            SELECT r._record, r.record_id, r.__value, r.__meaning, r.__at,
                   min_by(o.__meaning, o.__rank) AS __first
            FROM ranked AS r JOIN owners AS o
              ON o.__value = r.__value AND o.__at < r.__until AND r.__at < o.__until
            WHERE r.__is_new GROUP BY r._record, r.record_id, r.__value, r.__meaning, r.__at
        """,
    }
    return sql.steps(
        steps,
        f"""
        SELECT _record, record_id, {sql.literal(target.screen("duplicate_keys"))} AS screen,
               {sql.literal(label)} AS column_name, 'KeyDuplicate' AS reason, __value AS value,
               '{dependency.action}' AS action,
               {sql.literal(f"{label} '")} || __value || {sql.literal(f"' {dependency.complaint} ")}
                   || {owner} || '.' AS message,
               __at
        FROM judged WHERE __meaning <> __first
        """,
    )
