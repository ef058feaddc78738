"""Values that must not disagree across loads: unique columns, and the levels of a hierarchy."""

from dataclasses import dataclass

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.loading.batch import Batch
from warehouse.loading.holder import Holder
from warehouse.loading.waiting import SUSPENSE
from warehouse.loading.work import Work, together


@dataclass(frozen=True)
class Dependency:
    """Rows that agree on `columns` must agree on `determined`."""

    columns: tuple[str, ...]
    determined: tuple[str, ...]
    action: str
    complaint: str


def dependencies(holder: Holder) -> list[Dependency]:
    table, on_error = holder.table, holder.source.sources[0].on_error
    if table is None:
        return []
    found = [
        Dependency(
            group,
            holder.key or ("_record",),
            on_error.get("unique") or on_error.get(group[0]) or "reject",
            "must be unique, and already belongs to",
        )
        for group in holder.source.unique
        if not holder.key or not set(holder.key) <= set(group)
    ]
    for level, parent in table.determines.items() if isinstance(table, Dimension) else ():
        found.append(Dependency((level,), (parent,), "reject", f"already has {parent}"))
    return found


def standing(batch: Batch, holder: Holder) -> Work:
    """The rows that stand for their key today."""
    rows = batch.table(holder.presented)
    if isinstance(holder.table, Dimension):
        key = holder.table.surrogate_key
        return rows.where(f"is_current AND NOT is_deleted AND NOT is_placeholder AND {key} > 0")
    waiting = batch.table(holder.records).among(batch.table(SUSPENSE).where(holder.own))
    return together([rows, waiting], holder.record_columns)


def conflicts(
    batch: Batch, holder: Holder, dependency: Dependency, records: Work, rows: Work
) -> Work:
    """As failures, the records that would leave a value with two meanings.

    `rows` are those that stand, and of two claims to a value the older one wins.
    """
    columns, determined = dependency.columns, dependency.determined
    involved = list(dict.fromkeys(["_record", *holder.identity, *columns, *determined]))
    has_value = f"NOT {sql.any_null(columns, 'r')}"
    stated = records.where(has_value)
    rows = rows.matching(stated, columns)
    if not stated:
        return Work()
    is_disputed = f"""hash({sql.names(columns)}) IN (
        SELECT hash({sql.names(columns)}) FROM {sql.union([stated, rows], involved)} AS r GROUP BY 1
        HAVING min(hash({sql.names(determined)})) <> max(hash({sql.names(determined)}))
    )"""
    disputed = batch.keep("disputed", stated.where(is_disputed), involved)
    if not disputed:
        return Work()
    rows = rows.matching(disputed, columns)
    if holder.key:
        is_partial = isinstance(holder.table, Dimension) and holder.table.partial
        last = _last_words(batch, holder, stated if is_partial else records, [disputed, rows])
        is_kept = (
            f"{sql.alike('n', 'r', [*columns, *determined])} AND NOT {holder.is_deletion('n')}"
        )
        is_changed = f"{sql.equal('n', 'r', holder.key)} AND NOT ({is_kept})"
        rows = rows.where(f"NOT EXISTS (SELECT 1 FROM {last} AS n WHERE {is_changed})")
        disputed = disputed.among(last.where(f"NOT {holder.is_deletion('r')}"))
    claims = [
        f"(SELECT {sql.names(involved)}, {is_new} AS __is_new FROM {claimants} AS r)"
        for claimants, is_new in ((rows, "FALSE"), (disputed, "TRUE"))
        if claimants
    ]
    if not disputed:
        return Work()
    meaning = f"coalesce({sql.as_text(determined, 'r')}, '')"
    label = ", ".join(columns)
    owner = "'another record'" if determined == ("_record",) else "'''' || r.__first || ''''"
    return batch.scratch(
        "conflicts",
        f"""
        WITH judged AS (
            SELECT r.*, first_value({meaning}) OVER (
                PARTITION BY {sql.names(columns)} ORDER BY __is_new, _record
            ) AS __first
            FROM {sql.union(claims)} AS r
        )
        SELECT {holder.naming("r")}, {sql.literal(holder.screen("duplicate_keys"))} AS screen,
               {sql.literal(label)} AS column_name, 'KeyDuplicate' AS reason,
               {sql.as_text(columns, "r")} AS value, '{dependency.action}' AS action,
               {sql.literal(f"{label} '")} || {sql.as_text(columns, "r")}
                   || {sql.literal(f"' {dependency.complaint} ")} || {owner} || '.' AS message
        FROM judged AS r WHERE r.__is_new AND {meaning} <> r.__first
        """,
    )


def _last_words(batch: Batch, holder: Holder, records: Work, concerned: list[Work]) -> Work:
    """Of these records, those that will be the latest of their key, for the keys concerned."""
    keys = together(concerned, holder.key)
    records, stored = (
        records.matching(keys, holder.key),
        holder.stored(batch).matching(keys, holder.key),
    )
    order = ", ".join(
        f"{c} DESC" for c in sql.qualified([*holder.identity[len(holder.key) :], "_record"])
    )
    ranked = f"""(
        SELECT _record FROM (
            SELECT _record,
                   row_number() OVER (PARTITION BY {sql.names(holder.key)} ORDER BY {order}) AS n
            FROM {sql.union([records, stored], ["_record", *holder.identity])} AS r
        ) AS ranked WHERE n = 1
    )"""
    return Work(records.among(Work(ranked, 1)).sql, records.count)
