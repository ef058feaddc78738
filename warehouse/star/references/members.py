"""The members that no source delivers: unknown, not applicable, and placeholders."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.layout import NOT_APPLICABLE, UNKNOWN
from warehouse.log.work import Work
from warehouse.pipeline.batch import Batch
from warehouse.records import CLEAN, FLAG, NOTE
from warehouse.star.holder import Holder

BEGINNING = "CAST('0001-01-01 00:00:00' AS TIMESTAMP)"
END = "CAST('9999-12-31 00:00:00' AS TIMESTAMP)"
LATEST = "CAST('9999-12-30 00:00:00' AS TIMESTAMP)"
"""An instant at which only current versions are valid."""
IS_TIMELESS = f"valid_from = {BEGINNING} AND valid_to = {END}"

_SEVERITIES = {CLEAN: "None", NOTE: "Informational", FLAG: "Warning"}
_NO_BATCH = "CAST(NULL AS BIGINT)"


def audit_row(
    batch: Batch, holder: Holder, key: int, worst: int, screens: list[str]
) -> dict[str, object]:
    return {
        "audit_key": key,
        "batch_id": batch.id,
        "target_table": holder.name,
        "is_flagged": worst >= FLAG,
        "severity": _SEVERITIES[min(worst, FLAG)],
        "screens": ", ".join(filter(None, screens)) or None,
        "loaded_at": batch.now,
    }


def add_fixed_rows(batch: Batch) -> None:
    """The unknown date, and the audit row of unknown members. No rollback removes them."""
    if not batch.table("presentation.dim_audit"):
        row = {"audit_key": UNKNOWN, "is_flagged": False, "severity": "None", "_batch": None}
        batch.write("presentation.dim_audit", [row | {"batch_id": batch.id}])
        row = {"date_key": UNKNOWN, "month_name": "Unknown", "day_name": "Unknown", "_batch": None}
        batch.write("presentation.dim_date", [row])


def renew_special_members(batch: Batch, holder: Holder) -> None:
    """Make the unknown and not-applicable members match the declarations."""
    dimension = holder.table
    assert isinstance(dimension, Dimension)
    key, table = dimension.surrogate_key, holder.presented
    present = {
        found for (found,) in batch.session.rows(f"SELECT {key} FROM {table} WHERE {key} < 0")
    }
    references = [r for t in batch.star.tables for r in t.references if r.dimension is dimension]
    is_wanted = {
        UNKNOWN: dimension.unknown != "none",
        NOT_APPLICABLE: any(r.null == "not_applicable" or r.not_applicable for r in references),
    }
    batch.size_before(table)
    batch.retired[table] += batch.session.remove(table, f"{key} < 0")
    for number, name in ((UNKNOWN, dimension.unknown_name), (NOT_APPLICABLE, "Not applicable")):
        if is_wanted[number] or (number in present and _is_used(batch, dimension, number)):
            referring = {c for reference in dimension.references for c in reference.column}
            texts = [c for c, kind in dimension.shown_columns.items() if kind == "VARCHAR"]
            named = dict.fromkeys(set(texts) - set(dimension.key) - referring, sql.literal(name))
            own = {key: str(number), "audit_key": str(UNKNOWN), "_batch": _NO_BATCH}
            batch.add(table, _timeless(dimension) | named | own, "(VALUES (1)) AS one (n)")


def add_placeholders(batch: Batch, holder: Holder, misses: Work) -> None:
    """One placeholder for each missed key that has none yet."""
    dimension = holder.table
    assert isinstance(dimension, Dimension)
    if not misses:
        return
    keys = [f"key_{n}" for n in range(len(dimension.key))]
    wanted = batch.scratch(
        "wanted",
        f"""
        SELECT {sql.names(keys)}, min(_record) AS _record FROM {misses} AS m
        WHERE NOT EXISTS (
            SELECT 1 FROM {holder.presented} AS d WHERE {sql.equal("m", "d", keys, dimension.key)}
        )
        GROUP BY {sql.names(keys)}
        """,
    )
    if not wanted:
        return
    audit = batch.state.take("audit")
    batch.write("presentation.dim_audit", [audit_row(batch, holder, audit, NOTE, ["placeholder"])])
    first = batch.state.take(holder.name, wanted.count)
    number = f"row_number() OVER (ORDER BY _record, {sql.names(keys)})"
    own = dict(zip(dimension.key, keys, strict=True)) | {
        dimension.surrogate_key: f"{first - 1} + {number}",
        "is_placeholder": "TRUE",
        "audit_key": str(audit),
    }
    batch.counts[holder.name].placeholders += batch.add(
        holder.presented, _timeless(dimension) | own, str(wanted)
    )


def _timeless(dimension: Dimension) -> dict[str, str]:
    parents = {
        reference.key: str(UNKNOWN)
        for reference in dimension.references
        if reference.dimension.unknown != "none"
    }
    validity = {"valid_from": BEGINNING, "valid_to": END, "_since": BEGINNING, "is_current": "TRUE"}
    return parents | validity | {"is_placeholder": "FALSE", "is_deleted": "FALSE"}


def _is_used(batch: Batch, dimension: Dimension, number: int) -> bool:
    return any(
        batch.count(batch.table(f"presentation.{table.table}").where(f"{reference.key} = {number}"))
        for table in batch.star.tables
        for reference in table.references
        if reference.dimension is dimension
    )
