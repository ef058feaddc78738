"""Records that tie on their key and `changed_at`, and give different values."""

from warehouse import sql
from warehouse.declarations.source import Source
from warehouse.log.changes import Changes
from warehouse.log.current import Classified
from warehouse.log.deliveries.order import Placed
from warehouse.log.deliveries.paths import PathRules
from warehouse.log.feed import Feed
from warehouse.log.relation import Relation
from warehouse.quality.findings import Failure
from warehouse.quality.screens.deliveries import source_of
from warehouse.records import delivery_of
from warehouse.star.target import Target


def ambiguous_order(
    changes: Changes, target: Target, feed: Feed, records: Classified
) -> list[Failure]:
    """Two files of one load disagree about a key, and nothing says which is the later."""
    placed, new = feed.order.placed, feed.new_deliveries
    if len(new) < 2 or not records.compared:
        return []
    stated = records.compared.where(
        f"__state = 'accepted' AND __ended IS NULL AND __at = __own_at AND {sql.in_deliveries(new)}"
    )
    pairs = f"""
        SELECT min(_record), min_by(__other, _record), min_by({sql.as_text(target.key)}, _record)
        FROM ({_disagreeing(target, stated)}) AS r WHERE __other IS NOT NULL
        GROUP BY __delivery, {sql.delivery_of("r", "__other")} ORDER BY 1, 2
    """
    for first, second, key in changes.session.rows(pairs):
        one, other = placed[delivery_of(first)], placed[delivery_of(second)]
        source = source_of(target, other)
        if one.file == other.file or _is_ordered(source, one, other):
            continue
        message = (
            f"{changes.place_of(second)} and {changes.place_of(first)} disagree about "
            f"{', '.join(target.key)} {key!r}, and their names do not say which is later. Set "
            "order= on the source, to the form of the date in the names (such as '%d-%m-%Y'), to "
            "'name' or to 'arrival'. Or load one file at a time."
        )
        return [Failure(f"{source.name}.structure", "OrderUnknown", "halt", message, second)]
    return []


def _disagreeing(target: Target, stated: Relation) -> str:
    """Each record with the next that ties, and with the last, as `__other` if it says otherwise.

    Partial records disagree only where both give a value.
    """
    grain = target.grain
    subject = sql.qualified(grain.key if grain.is_snapshot else grain.identity, "r")
    if grain.changed_at and grain.deleted_when and not grain.is_snapshot:
        subject.append(grain.is_marked_deleted())
    last_first = f"PARTITION BY {', '.join(subject)} ORDER BY r.__at DESC, r._record DESC"
    values = ["r.__content"]
    if grain.is_partial:
        columns = [column for column in target.columns if column not in grain.identity]
        values = [*sql.qualified(columns, "r"), grain.is_deletion()]

    def other(pick: str) -> str:
        cases = (
            f"""WHEN {value} <> {pick}({value} IGNORE NULLS) OVER ({last_first})
                THEN {pick}(CASE WHEN {value} IS NOT NULL THEN r._record END IGNORE NULLS)
                     OVER ({last_first})"""
            for value in values
        )
        listed = sql.names([*grain.key, "_record", "__delivery"], "r")
        return f"SELECT {listed}, CASE {' '.join(cases)} END AS __other FROM {stated} AS r"

    return f"{other('lag')} UNION ALL {other('first_value')}"


def _is_ordered(source: Source, one: Placed, other: Placed) -> bool:
    first, second = one.entry, other.entry
    if first.source != second.source or (one.day and other.day and one.day != other.day):
        return True
    if source.order == "arrival" and first.modified != second.modified:
        return True
    rules, paths = PathRules(source.order), (first.source_file, second.source_file)
    dates = [rules.dates(path) for path in paths]
    is_dated = one.snapshot and all(dates) and dates[0] != dates[1]
    return bool(is_dated) or rules.can_order(*paths)


def correcting(changes: Changes, target: Target, feed: Feed, records: Classified) -> Relation:
    """A note for each new record of a change feed that replaces a value of one that it ties with.

    To fill in what a partial record left out corrects nothing. Nor does closing a version.
    """
    grain = target.grain
    is_feed = not grain.is_snapshot and (grain.changed_at or grain.duplicates == "merge")
    columns = [
        c for c in feed.columns if c not in (*grain.identity, *grain.deleted_when, grain.ends_at)
    ]
    stated = records.compared.where(
        f"__state = 'accepted' AND __outcome IS NULL AND NOT {grain.is_marked_deleted()}"
    )
    if not (is_feed and target.table and columns and stated and feed.new_deliveries):
        return Relation()
    ties = sql.names([*grain.identity, *["__delivery"] * (not grain.changed_at)], "r")
    in_order = f"PARTITION BY {ties} ORDER BY r.__at, r._record"
    cases = " ".join(
        f"WHEN {_overwrites(feed, column, in_order, is_partial=grain.is_partial)} "
        f"THEN {sql.literal(column)}"
        for column in columns
    )
    differing = f"""(
        SELECT r.*, lag(r._record) OVER ({in_order}) AS __earlier, CASE {cases} END AS __column
        FROM {stated} AS r
    )"""
    same = sql.literal(f"It has the same {', '.join(grain.identity)} as ")
    return changes.scratch(
        "corrections",
        f"""
        SELECT {target.naming("r")}, {sql.literal(target.screen("duplicate_keys"))} AS screen,
               r.__column AS column_name, 'Correction' AS reason, CAST(NULL AS VARCHAR) AS value,
               'note' AS action,
               {same} || d.source || '/' || d.source_file || ' line '
                   || CAST({sql.line_of("r", "__earlier")} AS VARCHAR)
                   || ' but another ' || r.__column || ', so it corrects that record.' AS message
        FROM {differing} AS r
        JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of("r", "__earlier")}
        WHERE r.__column IS NOT NULL AND {sql.in_deliveries(feed.new_deliveries)}
        """,
    )


def _overwrites(feed: Feed, column: str, in_order: str, *, is_partial: bool) -> str:
    value, omits = f"r.{sql.quote(column)}", feed.omits(column)
    if is_partial:
        return f"{value} <> lag({value} IGNORE NULLS) OVER ({in_order})"
    both_give_it = f"NOT {omits} AND NOT lag({omits}) OVER ({in_order})"
    return f"{both_give_it} AND {value} IS DISTINCT FROM lag({value}) OVER ({in_order})"
