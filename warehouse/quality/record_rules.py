"""Screens that judge each record in SQL: its key is there, it is unique, it is not to come."""

from warehouse import sql
from warehouse.declarations.rules import NotFuture, UniqueIdentifier
from warehouse.log.work import Work
from warehouse.pipeline.batch import Batch
from warehouse.star.holder import Holder


def null_keys(batch: Batch, holder: Holder, records: Work) -> Work:
    """A record with no key, or no time of change, cannot be placed."""
    message = "' is empty, and a record cannot load without it.'"
    tests = [
        _failing(
            holder,
            records.where(f"r.{sql.quote(column)} IS NULL"),
            (holder.screen("duplicate_keys"), column, "NullKeyNotAllowed", "reject"),
            f"{sql.literal(column)} || {message}",
        )
        for column in holder.identity
        if holder.source.may_be_null(column)
    ]
    return batch.scratch("null_keys", " UNION ALL ".join(tests)) if tests and records else Work()


def broken_rules(batch: Batch, holder: Holder, records: Work) -> list[tuple[str, str, Work]]:
    """The screen, action and failures of each rule that some of these records break."""
    found: list[tuple[str, str, Work]] = []
    for check, rule in holder.table.named_rules.items() if holder.table and records else ():
        screen, tests = holder.screen(check), []
        if isinstance(rule, NotFuture):
            tests = _future(batch, holder, records, screen, rule)
        if isinstance(rule, UniqueIdentifier) and not holder.key:
            tests = _repeated(batch, holder, records, screen, rule)
        if tests and (failures := batch.scratch("broken", " UNION ALL ".join(tests))):
            found.append((screen, rule.action, failures))
    return found


def _future(batch: Batch, holder: Holder, records: Work, screen: str, rule: NotFuture) -> list[str]:
    assert holder.table
    columns = holder.source.columns
    usual = [c for c in columns if columns[c] == "TIMESTAMP" or c == holder.table.dated_by]
    tests = []
    for column in rule.columns or usual:
        limit = batch.today if columns[column] == "DATE" else batch.now
        if column not in holder.source.sources[0].not_future:
            future = records.where(f"r.{sql.quote(column)} > {sql.literal(limit)}")
            value = sql.as_text([column], "r")
            message = f"{sql.literal(column + ' ')} || {value} || ' is in the future.'"
            tests.append(
                _failing(holder, future, (screen, column, "FutureTimestamp", rule.action), message)
            )
    return tests


def _repeated(
    batch: Batch, holder: Holder, records: Work, screen: str, rule: UniqueIdentifier
) -> list[str]:
    columns = f"{sql.names(holder.source.columns)}, {sql.delivery_of('r')}"
    if not (hashes := batch.repeated(records, f"hash({columns})")):
        return []
    suspects = records.where(f"hash({columns}) IN (SELECT hashed FROM {hashes})")
    numbered = (
        f"SELECT r.*, min(_record) OVER (PARTITION BY {columns}) AS __first FROM {suspects} AS r"
    )
    repeated = Work(f"({numbered})", records.count).where("r._record <> r.__first")
    message = "'The same record stands earlier in this file. If the table has a key, declare it.'"
    return [_failing(holder, repeated, (screen, None, "KeyDuplicate", rule.action), message)]


def _failing(
    holder: Holder, rows: Work, kind: tuple[str, str | None, str, str], message: str
) -> str:
    screen, column, reason, action = kind
    return f"""
        SELECT {holder.naming("r")}, {sql.literal(screen)} AS screen,
               CAST({sql.literal(column)} AS VARCHAR) AS column_name, '{reason}' AS reason,
               {sql.as_text([column] if column else [], "r")} AS value, '{action}' AS action,
               {message} AS message
        FROM {rows} AS r
    """


def flagged(records: Work, columns: list[str], screen: str, condition: str) -> Work:
    """These records, with a screen added to the `_flags` of those that meet a condition."""
    added = f"coalesce(r._flags || ', ', '') || {sql.literal(screen)}"
    flags = f"CASE WHEN {condition} THEN {added} ELSE r._flags END"
    listed = {column: f"r.{sql.quote(column)}" for column in columns} | {"_flags": flags}
    return Work(f"(SELECT {sql.selecting(listed)} FROM {records} AS r)", records.count)
