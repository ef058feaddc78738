"""What the UI shows of a step: counts, columns, where records failed, and each rule's band."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import dagster as dg

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.star import Star
from warehouse.layout import FIXED
from warehouse.log.relation import Relation, together
from warehouse.orchestration.plots import band_plot
from warehouse.pipeline.staging import Staged
from warehouse.pipeline.steps import new_placeholders
from warehouse.quality.batch import Batch
from warehouse.quality.findings import COLUMNS
from warehouse.quality.outcome import Outcome
from warehouse.quality.screens import Screen, all_screens
from warehouse.quality.views import late_members
from warehouse.report.disclosure import DailySums, DeclaredNames

_SAMPLE = ["file", "line", "column", "reason", "action"]
_DAYS_PLOTTED = 90


def column_schema(columns: sql.Columns) -> dict[str, Any]:
    listed = [dg.TableColumn(name, kind) for name, kind in columns.items()]
    return {"dagster/column_schema": dg.TableSchema(listed)}


def public_columns(table: str) -> sql.Columns:
    return {name: kind for name, kind in FIXED[table].items() if not name.startswith("_")}


def verbatim(text: str) -> str:
    """Descriptions are read as Markdown, in which indented text stays text."""
    return "\n".join(f"    {line}" for line in text.strip().splitlines())


def counts_of(batch: Batch, target: str) -> dict[str, Any]:
    counts = {name: count for name, count in asdict(batch.counts[target]).items() if count}
    return {"dagster/row_count": batch.table(f"presentation.{target}").count, **counts}


def waiting_on(batch: Batch, dimension: Dimension) -> dict[str, Any]:
    query = f"""
        SELECT target_table, role, waiting_as, members, records, since
        FROM ({late_members(batch.state, dimension.table)}) AS waiting ORDER BY 1, 2, 3
    """
    rows = batch.session.rows(query)
    found = {
        "new placeholders": new_placeholders(batch, dimension),
        "members awaited": max((row[3] for row in rows), default=0),
        "rows waiting": sum(row[4] for row in rows),
    }
    if not rows:
        return found
    since = f"{min(row[5] for row in rows):%Y-%m-%d %H:%M} UTC"
    columns = ["table", "role", "waiting as", "members", "rows", "since"]
    return found | {"waiting since": since, "waiting": _table(columns, rows)}


@dataclass(frozen=True)
class Found:
    """What some screens found: counts by screen, reason and action, and where to get samples."""

    failed: Counter[tuple[str, str, str]]
    failures: Mapping[str, list[Relation]]


@dataclass(frozen=True)
class Report:
    """An asset's metadata, and by screen the result of each check, less the check's own name."""

    metadata: dict[str, Any]
    checks: dict[str, dict[str, Any]] = field(default_factory=dict)


def found_in(batch: Batch) -> Found:
    return Found(batch.findings.failed, batch.findings.by_screen)


def found_by(batch: Batch, staged: Staged) -> Found:
    """A source's own failures, which are known before any table has taken its records."""
    name, faults = staged.source.name, staged.faults
    found = Found(batch.findings.singles.copy(), defaultdict(list))
    found.failures[f"{name}.structure"].extend(batch.findings.by_screen[f"{name}.structure"])
    if faults:
        columns = sql.nulls(COLUMNS) | {c: c for c in COLUMNS if not c.startswith("record_")}
        columns["screen"] = f"{sql.literal(name + '.')} || screen"
        faults = Relation(f"(SELECT {sql.selecting(columns)} FROM {faults} AS f)", faults.count)
        tally = f"SELECT screen, reason, action, count(*) FROM {faults} AS f GROUP BY 1, 2, 3"
        for screen, reason, action, count in batch.session.rows(tally):
            found.failed[screen, reason, action] += count
        for check in ("structure", "schema"):
            found.failures[f"{name}.{check}"].append(faults)
    return found


def judged(batch: Batch, found: Found, screens: list[Screen]) -> dict[str, dict[str, Any]]:
    """How each screen fared. A rule that had no day before it has no result."""
    return {screen.name: result for screen in screens if (result := _result(batch, found, screen))}


def _result(batch: Batch, found: Found, screen: Screen) -> dict[str, Any] | None:
    reasons: Counter[str] = Counter()
    actions: Counter[str] = Counter()
    for (name, reason, action), count in found.failed.items():
        if name == screen.name:
            reasons[reason] += count
            actions[action] += count
    metadata: dict[str, Any] = {"failures": reasons.total(), **reasons}
    description = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
    passed = not reasons or (screen.kind != "rule" and set(actions) == {"note"})
    if screen.kind == "volume rule":
        if not (verdicts := batch.findings.verdicts.get(screen.name)):
            return None
        metadata |= _band(batch, screen, bool(reasons)) | {
            f"days {word}": n for word, n in verdicts.items()
        }
        passed = not reasons and bool(verdicts["passed"])
        description = description or ("" if passed else "Not judged: too little history.")
    if reasons and (failures := together(found.failures.get(screen.name, []), list(COLUMNS))):
        metadata["sample"] = _sample(batch, screen, failures)
    is_fatal = actions["reject"] or actions["halt"]
    return {
        "passed": passed,
        "severity": dg.AssetCheckSeverity.ERROR if is_fatal else dg.AssetCheckSeverity.WARN,
        "description": description or None,
        "metadata": metadata,
    }


def reasons_of(star: Star, outcome: Outcome) -> list[str]:
    """Why a batch is blocked, or would have been had that not been accepted."""
    return list(dict.fromkeys(map(_declared(star).describe, outcome.causes)))


def _declared(star: Star) -> DeclaredNames:
    return DeclaredNames(screen.definition for screen in all_screens(star))


def reasons_table(reasons: list[str]) -> dg.TableMetadataValue:
    return _table(["reason"], [(reason,) for reason in reasons[:50]])


def _sample(batch: Batch, screen: Screen, failures: Relation) -> dg.TableMetadataValue:
    first = f"""(
        SELECT * FROM {failures} AS f WHERE screen = {sql.literal(screen.name)}
        ORDER BY abs(_record), column_name LIMIT 10
    )"""
    rows = batch.session.rows(
        f"""
        SELECT d.source_file, {sql.source_line("f")}, f.column_name, f.reason, f.action
        FROM {first} AS f
        LEFT JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of("f")}
        ORDER BY abs(f._record), f.column_name
        """
    )
    names = _declared(batch.star)
    shown = [(file, line, names.only(column), *rest) for file, line, column, *rest in rows]
    return _table(_SAMPLE, list(dict.fromkeys(shown)))


def _band(batch: Batch, screen: Screen, is_failing: bool) -> dict[str, Any]:
    rows = batch.session.rows(
        f"""
        SELECT day, verdict, value, baseline, low, high FROM quality.rule_verdict
        WHERE target_table = {sql.literal(screen.owner)} AND rule = {sql.literal(screen.check)}
        ORDER BY day DESC, _batch DESC LIMIT {_DAYS_PLOTTED}
        """
    )
    sums = DailySums(batch.session, screen.owner)
    rows = [(day, verdict, *sums.shown(screen.check, *figures)) for day, verdict, *figures in rows]
    days = sorted({row[0]: row for row in reversed(rows)}.values())
    failed = [day for day in days if day[1] == "failed" and is_failing]
    day, _, *figures = (failed or days)[-1]
    named = zip(("value", "baseline", "low", "high"), figures, strict=True)
    latest = {name: figure for name, figure in named if figure is not None}
    return {"day": day.isoformat(), **latest, "plot": dg.MetadataValue.md(band_plot(days))}


def _table(columns: list[str], rows: list[tuple[Any, ...]]) -> dg.TableMetadataValue:
    """Tables, unlike descriptions, are not read as Markdown, so users' text goes only here."""

    def cell(value: object) -> str | int | None:
        return value if value is None or isinstance(value, int) else str(value)

    records = [dg.TableRecord(dict(zip(columns, map(cell, row), strict=True))) for row in rows]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(c) for c in columns]))
