"""The views that readers and BI tools get, over the tables that the load keeps."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.star import Star
from warehouse.layout import UNKNOWN
from warehouse.log.changes import Changes
from warehouse.log.state import State, stored_references

_WAITING = "source, source_file, source_line, source_record_id, target_table, reason, record, since"

EVENT_VIEWS = {
    "quality.error": """
        SELECT e.error_event_key, e.batch_id, b.status AS batch_status, e.date_key, e.source_system,
               e.source, e.target_table, e.source_file, e.source_line, e.source_record_id,
               s.name AS screen, e.severity, e.action, d.column_name, d.error_reason,
               d.value, d.message
        FROM quality.error_event AS e
        JOIN quality.error_event_detail AS d ON d.error_event_key = e.error_event_key
        JOIN quality.dim_screen AS s ON s.screen_key = e.screen_key
        JOIN quality.batch AS b ON b.batch_id = e.batch_id
    """,
    "quality.errors_by_source": """
        SELECT source_system, target_table, severity, count(*) AS events,
               max(batch_id) AS last_batch_id
        FROM quality.error_event GROUP BY source_system, target_table, severity
    """,
    "quality.errors_by_day": """
        SELECT date_key,
               CAST(substr(digits, 1, 4) || '-' || substr(digits, 5, 2) || '-'
                    || substr(digits, 7, 2) AS DATE) AS day,
               severity, events
        FROM (
            SELECT date_key, CAST(date_key AS VARCHAR) AS digits, severity, count(*) AS events
            FROM quality.error_event GROUP BY date_key, severity
        ) AS counted
    """,
    "quality.errors_by_column": """
        SELECT d.target_table, d.column_name, d.error_reason, e.severity, count(*) AS failures,
               max(e.batch_id) AS last_batch_id
        FROM quality.error_event_detail AS d
        JOIN quality.error_event AS e ON e.error_event_key = d.error_event_key
        GROUP BY d.target_table, d.column_name, d.error_reason, e.severity
    """,
    "quality.last_blocked": """
        SELECT batch_id, finished_at, reason,
               batch_id = (SELECT max(batch_id) FROM quality.batch) AS is_last_batch
        FROM quality.batch
        WHERE batch_id = (SELECT max(batch_id) FROM quality.batch WHERE status = 'blocked')
    """,
}
"""These need only the tables that a blocked batch writes."""

WAITING_VIEWS = {
    "quality.quarantine": f"SELECT {_WAITING} FROM ledger.quarantine WHERE _listed",
    "quality.suspense": f"SELECT {_WAITING} FROM ledger.suspense WHERE _listed",
}

_VOLUME_VIEWS = {
    "quality.daily_figure": """
        SELECT target_table, day, column_name, sum(records) AS records, sum(nulls) AS nulls,
               sum(zeros) AS zeros, sum(total) AS total
        FROM quality.daily_change GROUP BY target_table, day, column_name
    """,
    "quality.rule_band": """
        SELECT target_table, rule, day, last_day, verdict, value, baseline, low, high FROM (
            SELECT v.*, max(_batch) OVER (PARTITION BY target_table, rule, day) AS latest
            FROM quality.rule_verdict AS v
        ) AS v WHERE _batch = latest
    """,
}


def define_views(changes: Changes, views: dict[str, str]) -> None:
    for view, query in views.items():
        changes.session.define_view(view, query)
    changes.state.views |= views


def star_views(star: Star, state: State) -> dict[str, str]:
    views = EVENT_VIEWS | WAITING_VIEWS | _VOLUME_VIEWS
    views["quality.late_members"] = late_members(state)
    views["quality.flagged_share"] = _flagged_share(star)
    captions = [
        (d.table, UNKNOWN, *caption)
        for d in star.dimensions
        for caption in d.unknown_captions.items()
    ]
    if captions:
        columns = {
            "dimension": "VARCHAR",
            "member_key": "BIGINT",
            "language": "VARCHAR",
            "caption": "VARCHAR",
        }
        views["presentation.member_captions"] = (
            f"SELECT * FROM {sql.values(columns, captions)} AS captions"
        )
    for dimension in star.dimensions:
        views[f"presentation.members_{dimension.name}"] = _member_list(dimension)
    return views


def _member_list(dimension: Dimension) -> str:
    hidden = f"AND {dimension.surrogate_key} <> {UNKNOWN}" if dimension.unknown != "visible" else ""
    return f"""
        SELECT {sql.names(dimension.layout)} FROM presentation.{dimension.table}
        WHERE is_current AND NOT is_deleted {hidden}
    """


def late_members(state: State, only: str | None = None) -> str:
    """For each reference and way of waiting: how many members and rows wait, and since when."""
    columns = dict.fromkeys(["dimension", "target_table", "role", "waiting_as"], "VARCHAR")
    parts = [
        sql.values(columns | {"members": "BIGINT", "records": "BIGINT", "since": "TIMESTAMP"}, [])
    ]
    for table, key, dimension, referring in stored_references(state):
        if not referring:  # With via=, it is the reference that it follows that waits.
            continue
        if only not in (None, dimension):
            continue
        named = sql.literals([dimension, table, key.removesuffix("_key")])
        missed = sql.literal(f"KeyNotFound: {', '.join(referring)} '")
        surrogate = f"{dimension.removeprefix('dim_')}_key"
        parts += [
            f"""(
                SELECT {named}, 'placeholder', count(DISTINCT r.{key}), count(*), min(a.loaded_at)
                FROM presentation.{table} AS r
                JOIN presentation.{dimension} AS d ON d.{surrogate} = r.{key}
                JOIN presentation.dim_audit AS a ON a.audit_key = d.audit_key
                WHERE d.is_placeholder AND NOT d.is_deleted
            )""",
            f"""(
                SELECT {named}, 'unknown', count(DISTINCT {sql.as_text(referring, "r")}), count(*),
                       min(r.since)
                FROM {on_unknown_member(table, key, referring)} AS r
            )""",
            # The reason names the missing member, so there are as many members as reasons.
            f"""(
                SELECT {named}, 'suspense', count(DISTINCT reason), count(*), min(since)
                FROM ledger.suspense
                WHERE _holder = '{table}' AND _listed AND starts_with(reason, {missed})
            )""",
        ]
    return f"SELECT * FROM {sql.union(parts)} AS waiting WHERE records > 0"


def on_unknown_member(table: str, key: str, referring: list[str]) -> str:
    """The rows that name a member which is not there, with `since` when each has waited for it.

    A row is written again whenever it changes, so its own audit row may be much younger than that.
    """
    waits = f"r.{key} = {UNKNOWN} AND NOT {sql.any_null(referring, 'r')}"
    return f"""(
        SELECT {sql.names(referring, "r")}, least(a.loaded_at, d.instant, e.loaded_at) AS since
        FROM presentation.{table} AS r
        JOIN presentation.dim_audit AS a ON a.audit_key = r.audit_key
        LEFT JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of("r")}
        LEFT JOIN (
            SELECT {sql.names(referring, "r")}, min(a.loaded_at) AS loaded_at
            FROM history.{table} AS r JOIN presentation.dim_audit AS a ON a.audit_key = r.audit_key
            WHERE {waits} GROUP BY {sql.names(referring, "r")}
        ) AS e ON {sql.equal("e", "r", referring)}
        WHERE {waits}
    )"""


def _flagged_share(star: Star) -> str:
    parts = [sql.values({"target_table": "VARCHAR", "records": "BIGINT", "flagged": "BIGINT"}, [])]
    parts += [
        f"""(
            SELECT '{table.table}', count(*), count(CASE WHEN a.is_flagged THEN 1 END)
            FROM presentation.{table.table} AS r
            JOIN presentation.dim_audit AS a ON a.audit_key = r.audit_key
            WHERE r._record IS NOT NULL
        )"""
        for table in star.tables
    ]
    return f"""
        SELECT target_table, records, flagged, CAST(flagged AS DOUBLE) / nullif(records, 0) AS share
        FROM {sql.union(parts)} AS counted
    """
