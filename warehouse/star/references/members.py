"""The members that no source delivers: unknown, not applicable, and placeholders."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.star import Star
from warehouse.layout import NOT_APPLICABLE, UNKNOWN
from warehouse.log.changes import Changes
from warehouse.log.clock import BEGINNING, END
from warehouse.log.relation import Relation, together
from warehouse.log.state import stored_references
from warehouse.records import CLEAN, FLAG, NOTE
from warehouse.star.dimensions import surrogates
from warehouse.star.target import Target

IS_TIMELESS = f"valid_from = {BEGINNING} AND valid_to = {END}"

_SEVERITIES = {CLEAN: "None", NOTE: "Informational", FLAG: "Warning"}
_NO_BATCH = "CAST(NULL AS BIGINT)"


def audit_row(
    changes: Changes, target: Target, key: int, worst: int, screens: list[str]
) -> dict[str, object]:
    return {
        "audit_key": key,
        "batch_id": changes.id,
        "target_table": target.name,
        "is_flagged": worst >= FLAG,
        "severity": _SEVERITIES[min(worst, FLAG)],
        "screens": ", ".join(filter(None, screens)) or None,
        "loaded_at": changes.now,
    }


def add_fixed_rows(changes: Changes) -> None:
    """The unknown date, and the audit row of unknown members. No rollback removes them."""
    if not changes.table("presentation.dim_audit"):
        row = {"audit_key": UNKNOWN, "is_flagged": False, "severity": "None", "_batch": None}
        changes.write("presentation.dim_audit", [row | {"batch_id": changes.id}])
        row = {"date_key": UNKNOWN, "month_name": "Unknown", "day_name": "Unknown", "_batch": None}
        changes.write("presentation.dim_date", [row])


def special_members(changes: Changes, target: Target) -> list[dict[str, str | None]]:
    """The unknown and not-applicable members as text, for a rollback to put back."""
    assert isinstance(target.table, Dimension)
    columns = changes.state.layouts[target.presented]
    texts = ", ".join(f"CAST({column} AS VARCHAR)" for column in sql.qualified(columns))
    query = f"SELECT {texts} FROM {target.presented} WHERE {target.table.surrogate_key} < 0"
    return [dict(zip(columns, row, strict=True)) for row in changes.session.rows(query)]


def renew_special_members(changes: Changes, target: Target, star: Star) -> None:
    """Make the unknown and not-applicable members match the declarations."""
    dimension = target.table
    assert isinstance(dimension, Dimension)
    key, table = dimension.surrogate_key, target.presented
    present = {
        found for (found,) in changes.session.rows(f"SELECT {key} FROM {table} WHERE {key} < 0")
    }
    references = [r for t in star.tables for r in t.references if r.dimension is dimension]
    is_wanted = {
        UNKNOWN: dimension.unknown != "none",
        NOT_APPLICABLE: any(r.null == "not_applicable" or r.not_applicable for r in references),
    }
    changes.size_before(table)
    changes.retired[table] += changes.session.remove(table, f"{key} < 0")
    for number, name in ((UNKNOWN, dimension.unknown_name), (NOT_APPLICABLE, "Not applicable")):
        if is_wanted[number] or (number in present and _is_used(changes, dimension, number)):
            referring = {c for reference in dimension.references for c in reference.column}
            texts = [c for c, kind in dimension.shown_columns.items() if kind == "VARCHAR"]
            named = dict.fromkeys(set(texts) - set(dimension.key) - referring, sql.literal(name))
            own = {key: str(number), "audit_key": str(UNKNOWN), "_batch": _NO_BATCH}
            changes.add(table, _timeless(dimension) | named | own, "(VALUES (1)) AS one (n)")


def add_placeholders(changes: Changes, target: Target, misses: Relation) -> None:
    """One placeholder for each missed key that has none yet."""
    dimension = target.table
    assert isinstance(dimension, Dimension)
    if not misses:
        return
    keys = [f"key_{n}" for n in range(len(dimension.key))]
    wanted = changes.scratch(
        "wanted",
        f"""
        SELECT {sql.selecting(dict(zip(dimension.key, keys, strict=True)))},
               min(_record) AS _record, {BEGINNING} AS __from
        FROM {misses} AS m
        WHERE NOT EXISTS (
            SELECT 1 FROM {target.presented} AS d WHERE {sql.equal("m", "d", keys, dimension.key)}
        )
        GROUP BY {sql.names(keys)}
        """,
    )
    if not wanted:
        return
    audit = changes.state.take("audit")
    changes.write(
        "presentation.dim_audit", [audit_row(changes, target, audit, NOTE, ["placeholder"])]
    )
    order = sql.names(["_record", *dimension.key], "r")
    keyed = surrogates.with_keys(changes, target, wanted, Relation(), order)
    own = {column: sql.quote(column) for column in dimension.key}
    own |= {dimension.surrogate_key: "__key", "is_placeholder": "TRUE", "audit_key": str(audit)}
    changes.add(target.presented, _timeless(dimension) | own, str(keyed))


def drop_unused_placeholders(changes: Changes, target: Target, *, among_all: bool) -> None:
    """A placeholder exists for the rows that point at it, and goes with the last of them."""
    assert isinstance(target.table, Dimension)
    key = target.table.surrogate_key
    users = [one for one in stored_references(changes.state) if one.dimension == target.name]
    tables = [(f"presentation.{one.table}", f"{one.key} AS {key}") for one in users]
    unused = changes.table(target.presented).where("is_placeholder")
    if not among_all:
        lost = together([changes.retired_from(table).select(used) for table, used in tables])
        unused = unused.matching(lost, [key])
    for table, used in tables:
        unused = changes.materialize("unused", unused)
        unused = unused.unmatched(changes.table(table).select(used).matching(unused, [key]), [key])
    if unused := changes.materialize("unused", unused):
        surrogates.remember(changes, target.key_map, [*target.key], key, unused)
        changes.retire(target.presented, f"{key} IN (SELECT {key} FROM {unused})", "unused")


def _timeless(dimension: Dimension) -> dict[str, str]:
    parents = {
        reference.key: str(UNKNOWN)
        for reference in dimension.references
        if reference.dimension.unknown != "none"
    }
    validity = {"valid_from": BEGINNING, "valid_to": END, "_since": BEGINNING, "is_current": "TRUE"}
    return parents | validity | {"is_placeholder": "FALSE", "is_deleted": "FALSE"}


def _is_used(changes: Changes, dimension: Dimension, number: int) -> bool:
    return any(
        changes.count(changes.table(f"presentation.{one.table}").where(f"{one.key} = {number}"))
        for one in stored_references(changes.state)
        if one.dimension == dimension.table
    )
