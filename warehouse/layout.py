"""The tables that every warehouse has, whatever its star. See docs/reference/tables.md."""

FORMAT_VERSION = 2

UNKNOWN, NOT_APPLICABLE = -1, -2
"""The surrogate keys of the two members that no source delivers."""


def _columns(text: str) -> dict[str, str]:
    return dict(map(str.split, text.split(",")))


TRAIL = _columns("retired_batch_id BIGINT, retired_reason VARCHAR")
"""What a row gains when it moves to `history`."""

LINEAGE = _columns("_record BIGINT, _severity TINYINT, _flags VARCHAR")
"""Where a record came from, its grade on the schema, and the other screens that flagged it."""

BATCH = _columns("_batch BIGINT")
"""The batch that wrote a row. Rollback undoes the changes to every table that has this column."""

KEY_MAP = _columns("member VARCHAR, valid_from TIMESTAMP, member_key BIGINT")
"""The surrogate keys of a dimension's former versions, by natural key and start."""

VERSION = _columns(
    "valid_from TIMESTAMP, valid_to TIMESTAMP, is_current BOOLEAN, is_placeholder BOOLEAN,"
    "is_deleted BOOLEAN"
)

_WAITING = """source VARCHAR, target_table VARCHAR, source_file VARCHAR, source_line BIGINT,
    source_record_id VARCHAR, reason VARCHAR, record VARCHAR, since TIMESTAMP, _holder VARCHAR,
    _record BIGINT, _listed BOOLEAN, _batch BIGINT"""

KEPT = {
    "ledger.format": _columns("version INTEGER"),
    "ledger.state": _columns("state VARCHAR"),
    "ledger.set_aside": _columns(
        "source VARCHAR, source_file VARCHAR, content VARCHAR, reason VARCHAR, since TIMESTAMP"
    ),
    "quality.batch": _columns(
        """batch_id BIGINT, status VARCHAR, command VARCHAR, started_at TIMESTAMP,
        finished_at TIMESTAMP, reason VARCHAR, _attempt VARCHAR"""
    ),
    "quality.batch_table": _columns(
        """batch_id BIGINT, target_table VARCHAR, read BIGINT, loaded BIGINT, unchanged BIGINT,
        superseded BIGINT, rejected BIGINT, suspended BIGINT, flagged BIGINT, released BIGINT,
        moved BIGINT, deleted BIGINT, placeholders BIGINT, revised BIGINT, corrected BIGINT"""
    ),
    "quality.batch_file": _columns(
        """batch_id BIGINT, source VARCHAR, source_file VARCHAR, read BIGINT, loaded BIGINT,
        rejected BIGINT"""
    ),
    "quality.decision": _columns(
        """decided_at TIMESTAMP, decided_by VARCHAR, action VARCHAR, subject VARCHAR,
        reason VARCHAR, batch_id BIGINT"""
    ),
    "quality.dim_screen": _columns(
        "screen_key BIGINT, name VARCHAR, kind VARCHAR, definition VARCHAR"
    ),
    "quality.error_event": _columns(
        """error_event_key BIGINT, batch_id BIGINT, date_key INTEGER, source_system VARCHAR,
        source VARCHAR, target_table VARCHAR, source_record_id VARCHAR, source_file VARCHAR,
        source_line BIGINT, screen_key BIGINT, severity VARCHAR, action VARCHAR,
        _content VARCHAR"""
    ),
    "quality.error_event_detail": _columns(
        """error_event_key BIGINT, target_table VARCHAR, column_name VARCHAR, error_reason VARCHAR,
        value VARCHAR, message VARCHAR"""
    ),
}
"""Tables that a blocked batch may write, and that a rollback leaves alone."""

ADDED_TO = {
    "ledger.delivery": _columns(
        """delivery_id BIGINT, source VARCHAR, source_file VARCHAR, content VARCHAR,
        records BIGINT, same_as BIGINT, instant TIMESTAMP, mark VARCHAR, size BIGINT,
        modified BIGINT, has_grown BOOLEAN, moved_from VARCHAR, reading VARCHAR, is_whole BOOLEAN,
        stamp VARCHAR, _batch BIGINT"""
    ),
    "ledger.rescreened": _columns(
        "source VARCHAR, delivery_id BIGINT, _record BIGINT, reading VARCHAR, _batch BIGINT"
    ),
    "ledger.correction": _columns(
        """source VARCHAR, _record BIGINT, action VARCHAR, columns VARCHAR, delivered_as BIGINT,
        _batch BIGINT"""
    ),
    "ledger.future": _columns("_holder VARCHAR, day DATE, member VARCHAR, _batch BIGINT"),
    "quality.rule_verdict": _columns(
        """target_table VARCHAR, rule VARCHAR, day DATE, last_day DATE, verdict VARCHAR,
        value DOUBLE, baseline DOUBLE, low DOUBLE, high DOUBLE, _batch BIGINT"""
    ),
    "presentation.dim_audit": _columns(
        """audit_key BIGINT, batch_id BIGINT, target_table VARCHAR, is_flagged BOOLEAN,
        severity VARCHAR, screens VARCHAR, loaded_at TIMESTAMP, _batch BIGINT"""
    ),
    "presentation.dim_date": _columns(
        """date_key INTEGER, date DATE, year INTEGER, quarter INTEGER, month INTEGER,
        month_name VARCHAR, day INTEGER, day_of_year INTEGER, day_of_week INTEGER,
        day_name VARCHAR, iso_year INTEGER, iso_week INTEGER, is_weekend BOOLEAN, _batch BIGINT"""
    ),
}
"""Tables to which a batch only adds rows."""

CHANGED = {
    "ledger.verdict": _columns(
        "_holder VARCHAR, _record BIGINT, reason VARCHAR, flags VARCHAR, _batch BIGINT"
    ),
    "ledger.offender": _columns("audit VARCHAR, digest VARCHAR, copy BIGINT, _batch BIGINT"),
    "ledger.quarantine": _columns(_WAITING),
    "ledger.suspense": _columns(_WAITING),
    "quality.daily_change": _columns(
        """target_table VARCHAR, day DATE, column_name VARCHAR, records BIGINT, nulls BIGINT,
        zeros BIGINT, total DOUBLE, _batch BIGINT"""
    ),
}
"""Tables whose retired rows go to `history`, as those of dimensions and facts do."""

FIXED = KEPT | ADDED_TO | CHANGED


def trail_of(table: str) -> str:
    return "history." + table.partition(".")[2]
