"""Screens that judge each record in SQL: its key is there, it is unique, it is not to come."""

from warehouse import sql
from warehouse.declarations.grain import IS_BARE
from warehouse.declarations.queries.query import Query
from warehouse.declarations.rules import NotFuture, UniqueIdentifier
from warehouse.log import clock, verdicts
from warehouse.log.relation import Relation, together
from warehouse.quality.batch import Batch
from warehouse.star.target import Target


def null_keys(batch: Batch, target: Target, records: Relation) -> Relation:
    """A record with no key, or no time of change, cannot be placed."""
    message = "' is empty, and a record cannot load without it.'"
    tests = [
        _failing(
            target,
            records.where(f"r.{sql.quote(column)} IS NULL"),
            (target.screen("duplicate_keys"), column, "NullKeyNotAllowed", "reject"),
            f"{sql.literal(column)} || {message}",
        )
        for column in target.grain.required
        if target.source.may_be_null(column)
    ]
    if end := target.grain.ends_at:
        tests.append(_ends_too_soon(batch, target, records, end))
    source, marks = target.source, target.grain.deleted_when
    others = [t.deleted_when for t in batch.star.tables if source in t.source.sources]
    if (
        target.table
        and not isinstance(source, Query)
        and any(m and m != marks for m in [source.deleted_when, *others])
    ):
        tests.append(_bare_deletions(target, records))
    return (
        batch.scratch("null_keys", " UNION ALL ".join(tests)) if tests and records else Relation()
    )


def _bare_deletions(target: Target, records: Relation) -> str:
    message = (
        f"It is a deletion with missing or invalid values, and {target.name} does not read it as "
        "one. Set deleted_when= on that table too, or allow such values in the schema."
    )
    bare = records.where(f"{IS_BARE} AND NOT {target.grain.is_marked_deleted()}")
    kind = target.screen("duplicate_keys"), None, "Missing", "reject"
    return _failing(target, bare, kind, sql.literal(message))


def _ends_too_soon(batch: Batch, target: Target, records: Relation, end: str) -> str:
    start, kinds = target.grain.changed_at[0], target.columns
    convert = clock.local_day if kinds[end] == "DATE" else clock.instant
    begins, ends = (convert(f"r.{sql.quote(c)}", kinds[c], batch.timezone) for c in (start, end))
    message = sql.literal(f"{end} is before {start}, so the version would end before it begins.")
    kind = target.screen("duplicate_keys"), end, "Invalid", "reject"
    return _failing(target, records.where(f"{ends} < {begins}"), kind, message)


def duplicate_message(target: Target) -> str:
    """Why the classified record `r` is a duplicate."""
    identity, remedy = target.grain.identity, "."
    if target.grain.changed_at:
        remedy = ", so nothing says which is later. A further column in changed_at= can break ties."
    if target.table:
        remedy += " Where repeats are expected, set duplicates='first' or 'last'."
    named, also = sql.literal(", ".join(identity) + " '"), sql.literal("' is also on line ")
    line = f"CAST({sql.line_of('r', '__kept')} AS VARCHAR)"
    return f"({named} || {_identified(target)} || {also} || {line} || {sql.literal(remedy)})"


def _identified(target: Target) -> str:
    texts = (
        sql.as_text(columns, "r") for columns in (target.grain.identity, target.grain.required)
    )
    return f"coalesce({', '.join(texts)})"


def duplicates(target: Target, records: Relation) -> Relation:
    """Classified duplicates as failures."""
    grain = target.grain
    return records.select(
        f"""
        {target.naming("r")}, {sql.literal(target.screen("duplicate_keys"))} AS screen,
        {sql.literal(", ".join(grain.identity))} AS column_name, 'KeyDuplicate' AS reason,
        {_identified(target)} AS value, '{grain.duplicates}' AS action,
        {duplicate_message(target)} AS message
        """
    )


def flag(batch: Batch, target: Target, failures: Relation) -> None:
    """Keep as verdicts those of these failures that flag their records."""
    if not (flags := batch.materialize("flags", failures.where("action = 'flag'"))):
        return
    rows = verdicts.with_flags(batch, target.name, flags.select("DISTINCT _record"), ["_record"])
    for (screen,) in batch.session.rows(f"SELECT DISTINCT screen FROM {flags} ORDER BY 1"):
        own = f"SELECT _record FROM {flags} WHERE screen = {sql.literal(screen)}"
        rows = flagged(rows, ["_record", "_flags"], screen, f"r._record IN ({own})")
    verdicts.flag(batch, target.name, rows)


def broken_rules(batch: Batch, target: Target, records: Relation) -> Relation:
    """A failure for each rule that one of these records breaks."""
    found = []
    for check, rule in target.table.named_rules.items() if target.table and records else ():
        screen, tests = target.screen(check), []
        if isinstance(rule, NotFuture):
            tests = _future(batch, target, records, screen, rule)
        if isinstance(rule, UniqueIdentifier) and not target.key:
            tests = _repeated(batch, target, records, screen, rule)
        if tests and (failures := batch.scratch("broken", " UNION ALL ".join(tests))):
            found.append(failures)
    return together(found)


def _future(
    batch: Batch, target: Target, records: Relation, screen: str, rule: NotFuture
) -> list[str]:
    assert target.table
    columns = target.source.columns
    usual = [c for c in columns if columns[c] == "TIMESTAMP" or c == target.table.dated_by]
    tests = []
    for column in rule.columns or usual:
        limit = batch.today if columns[column] == "DATE" else batch.now
        if column not in target.source.sources[0].not_future:
            future = records.where(f"r.{sql.quote(column)} > {sql.literal(limit)}")
            value = sql.as_text([column], "r")
            message = f"{sql.literal(column + ' ')} || {value} || ' is in the future.'"
            tests.append(
                _failing(target, future, (screen, column, "FutureTimestamp", rule.action), message)
            )
    return tests


def _repeated(
    batch: Batch, target: Target, records: Relation, screen: str, rule: UniqueIdentifier
) -> list[str]:
    columns = f"{sql.names(target.source.columns)}, {sql.delivery_of('r')}"
    if not (hashes := batch.repeated(records, f"hash({columns})")):
        return []
    suspects = records.where(f"hash({columns}) IN (SELECT hashed FROM {hashes})")
    numbered = (
        f"SELECT r.*, min(_record) OVER (PARTITION BY {columns}) AS __first FROM {suspects} AS r"
    )
    repeated = Relation(f"({numbered})", records.count).where("r._record <> r.__first")
    message = "'The same record stands earlier in this file. If the table has a key, declare it.'"
    return [_failing(target, repeated, (screen, None, "KeyDuplicate", rule.action), message)]


def _failing(
    target: Target, rows: Relation, kind: tuple[str, str | None, str, str], message: str
) -> str:
    screen, column, reason, action = kind
    return f"""
        SELECT {target.naming("r")}, {sql.literal(screen)} AS screen,
               CAST({sql.literal(column)} AS VARCHAR) AS column_name, '{reason}' AS reason,
               {sql.as_text([column] if column else [], "r")} AS value, '{action}' AS action,
               {message} AS message
        FROM {rows} AS r
    """


def flagged(records: Relation, columns: list[str], screen: str, condition: str) -> Relation:
    """These records, with a screen added to the `_flags` of those that meet a condition."""
    added = f"coalesce(r._flags || ', ', '') || {sql.literal(screen)}"
    has_it = f"contains(', ' || coalesce(r._flags, '') || ',', {sql.literal(f', {screen},')})"
    flags = f"CASE WHEN {condition} AND NOT {has_it} THEN {added} ELSE r._flags END"
    listed = {column: f"r.{sql.quote(column)}" for column in columns} | {"_flags": flags}
    return Relation(f"(SELECT {sql.selecting(listed)} FROM {records} AS r)", records.count)
