"""The result of a check: counts by reason, where the first records failed, and a rule's band."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import dagster as dg

from warehouse import sql
from warehouse.declarations.star import Star
from warehouse.engines.base import Reader
from warehouse.quality.outcome import Outcome
from warehouse.quality.screens import Screen, all_screens
from warehouse.report.charts import band_plot
from warehouse.report.disclosure import DailySums, DeclaredNames

_SAMPLE = ["file", "line", "column", "reason", "action"]
_DAYS_PLOTTED = 90

Result = dict[str, Any]
"""The arguments of an `AssetCheckResult`, less those that name the check."""


@dataclass(frozen=True)
class Found:
    """What one screen found in one batch."""

    failed: Mapping[tuple[str, str], int]
    """Failures by reason and action."""
    sample: str | None = None
    """A query for the file, line, column, reason and action of the first failures."""
    days: Mapping[str, int] | None = None
    """For a volume rule, how many days had each verdict."""
    is_accepted: bool = False
    """Whether a failure that halts has been let through."""


def result_of(star: Star, reader: Reader | None, screen: Screen, found: Found | None) -> Result:
    if not reader or not found:
        # Dagster shows a check that has no result as red whenever its run fails.
        description = "Not evaluated: no published batch has given it anything to judge."
        return {"passed": True, "severity": dg.AssetCheckSeverity.WARN, "description": description}
    reasons: Counter[str] = Counter()
    for (reason, _), count in found.failed.items():
        reasons[reason] += count
    actions = {action for _, action in found.failed}
    metadata: dict[str, Any] = {"failures": reasons.total(), **reasons}
    description = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
    passed = not reasons or (screen.kind != "rule" and actions == {"note"})
    if found.days:
        metadata |= _band(reader, screen, bool(reasons))
        metadata |= {f"days {verdict}": count for verdict, count in found.days.items()}
        passed = not reasons and "passed" in found.days
        description = description or ("" if passed else "Not judged: too little history.")
    if reasons and found.sample:
        names, rows = _declared(star), reader.rows(found.sample)
        shown = [(file, line, names.only(column), *rest) for file, line, column, *rest in rows]
        metadata["sample"] = table(_SAMPLE, list(dict.fromkeys(shown)))
    is_fatal = "reject" in actions or ("halt" in actions and not found.is_accepted)
    return {
        "passed": passed,
        "severity": dg.AssetCheckSeverity.ERROR if is_fatal else dg.AssetCheckSeverity.WARN,
        "description": description or None,
        "metadata": metadata,
    }


def reasons_of(star: Star, outcome: Outcome) -> list[str]:
    """Why a batch is blocked, or would have been had that not been accepted."""
    return list(dict.fromkeys(map(_declared(star).describe, outcome.causes)))


def table(columns: list[str], rows: list[tuple[Any, ...]]) -> dg.TableMetadataValue:
    """Tables, unlike descriptions, are not read as Markdown, so users' text goes only here."""

    def cell(value: object) -> str | int | None:
        return value if value is None or isinstance(value, int) else str(value)

    records = [dg.TableRecord(dict(zip(columns, map(cell, row), strict=True))) for row in rows]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(c) for c in columns]))


def _declared(star: Star) -> DeclaredNames:
    return DeclaredNames(screen.definition for screen in all_screens(star))


def _band(reader: Reader, screen: Screen, is_failing: bool) -> dict[str, Any]:
    rows = reader.rows(
        f"""
        SELECT day, verdict, value, baseline, low, high FROM quality.rule_verdict
        WHERE target_table = {sql.literal(screen.owner)} AND rule = {sql.literal(screen.check)}
        ORDER BY day DESC, _batch DESC LIMIT {_DAYS_PLOTTED}
        """
    )
    sums = DailySums(reader, screen.owner)
    rows = [(day, verdict, *sums.shown(screen.check, *figures)) for day, verdict, *figures in rows]
    days = sorted({row[0]: row for row in reversed(rows)}.values())
    failed = [day for day in days if day[1] == "failed" and is_failing]
    day, _, *figures = (failed or days)[-1]
    named = zip(("value", "baseline", "low", "high"), figures, strict=True)
    latest = {name: figure for name, figure in named if figure is not None}
    return {"day": day.isoformat(), **latest, "plot": dg.MetadataValue.md(band_plot(days))}
