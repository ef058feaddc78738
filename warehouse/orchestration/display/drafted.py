"""What a batch that is not yet published has found."""

from collections import Counter
from typing import Any

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.engines.base import Reader
from warehouse.log.relation import Relation, together
from warehouse.log.state import State
from warehouse.orchestration.display.results import Found, table
from warehouse.pipeline.staging import Staged
from warehouse.quality.batch import Batch
from warehouse.quality.findings import COLUMNS
from warehouse.quality.screens import Screen
from warehouse.quality.views import late_members


def found_in(batch: Batch, screen: Screen) -> Found:
    findings = batch.findings
    return Found(
        _of(screen, findings.failed),
        _sample(screen, findings.by_screen.get(screen.name, [])),
        findings.verdicts.get(screen.name),
        is_accepted=bool(batch.options.accept) and screen.kind in ("audit", "volume rule"),
    )


def found_while_staging(batch: Batch, staged: Staged, screens: list[Screen]) -> dict[str, Found]:
    """A source's own failures, which are known before any table has taken its records."""
    name, faults, failed = staged.source.name, staged.faults, batch.findings.singles.copy()
    if faults:
        columns = sql.nulls(COLUMNS) | {c: c for c in COLUMNS if not c.startswith("record_")}
        columns["screen"] = f"{sql.literal(name + '.')} || screen"
        faults = faults.select(sql.selecting(columns))
        tally = f"SELECT screen, reason, action, count(*) FROM {faults} AS f GROUP BY 1, 2, 3"
        failed.update({tuple(row): count for *row, count in batch.session.rows(tally)})
    of_files = batch.findings.by_screen.get(f"{name}.structure", [])
    return {s.name: Found(_of(s, failed), _sample(s, [*of_files, faults])) for s in screens}


def waiting_on(reader: Reader, state: State, dimension: Dimension) -> dict[str, Any]:
    query = f"""
        SELECT target_table, role, waiting_as, members, records, since
        FROM ({late_members(state, dimension.table)}) AS waiting ORDER BY 1, 2, 3
    """
    rows = reader.rows(query)
    found = {
        "members awaited": max((row[3] for row in rows), default=0),
        "rows waiting": sum(row[4] for row in rows),
    }
    if not rows:
        return found
    since = f"{min(row[5] for row in rows):%Y-%m-%d %H:%M} UTC"
    columns = ["table", "role", "waiting as", "members", "rows", "since"]
    return found | {"waiting since": since, "waiting": table(columns, rows)}


def _of(screen: Screen, failed: Counter[Any]) -> dict[tuple[str, str], int]:
    return {(why, action): n for (name, why, action), n in failed.items() if name == screen.name}


def _sample(screen: Screen, relations: list[Relation]) -> str | None:
    if not (failures := together(relations, list(COLUMNS))):
        return None
    return f"""
        WITH earliest AS (
            SELECT * FROM {failures} AS f WHERE screen = {sql.literal(screen.name)}
            ORDER BY abs(_record), column_name LIMIT 10
        )
        SELECT d.source_file, {sql.source_line("f")}, f.column_name, f.reason, f.action
        FROM earliest AS f
        LEFT JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of("f")}
        ORDER BY abs(f._record), f.column_name
    """
