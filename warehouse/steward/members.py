"""The members that rows are waiting for, one by one."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.star import Star
from warehouse.log.state import stored_references
from warehouse.quality.views import on_unknown_member
from warehouse.quality.waiting import SUSPENSE
from warehouse.report.reading import Reading, Row


def awaited(reading: Reading, star: Star, skipped: int, most: int) -> list[Row]:
    """A list for each way of waiting. Each has a row more than `most` if there is a next page."""
    page = f"ORDER BY since, records DESC, name LIMIT {most + 1} OFFSET {skipped}"
    lists = [
        Row(kind="placeholder", dimension=dimension, rows=_placeholders(reading, dimension, page))
        for dimension in star.dimensions
    ]
    figures = {"records": "count(*)", "since": "min(since)"}
    for table, key, dimension, referring in stored_references(reading.state):
        if not referring:  # With via=, it is the reference that it follows that waits.
            continue
        waiting, name = on_unknown_member(table, key, referring), sql.as_text(referring)
        rows = reading.select("", waiting, f"AS r GROUP BY 1 {page}", name=name, **figures)
        lists.append(Row(kind="unknown", table=table, dimension=dimension, rows=rows))
    rest = f"WHERE _listed GROUP BY 1, 2 {page}"
    rows = reading.select("target_table", SUSPENSE, rest, name="reason", **figures)
    return [found for found in [*lists, Row(kind="suspense", rows=rows)] if found.rows]


def _placeholders(reading: Reading, dimension: Dimension, page: str) -> list[Row]:
    users = [
        f"(SELECT {one.key} AS member FROM presentation.{one.table})"
        for one in stored_references(reading.state)
        if one.dimension == dimension.table
    ]
    if not users:
        return []
    parts = {f"key_{n}": sql.as_text([column], "d") for n, column in enumerate(dimension.key)}
    rows = reading.select(
        "",
        f"presentation.{dimension.table}",
        f"""AS d JOIN presentation.dim_audit AS a ON a.audit_key = d.audit_key
        JOIN {sql.union(users)} AS r ON r.member = d.{dimension.surrogate_key}
        WHERE d.is_placeholder GROUP BY {sql.names(dimension.key, "d")} {page}""",
        name=sql.as_text(dimension.key, "d"),
        records="count(*)",
        since="min(a.loaded_at)",
        **parts,
    )
    for row in rows:
        row.key = [getattr(row, part) for part in parts]
    return rows
