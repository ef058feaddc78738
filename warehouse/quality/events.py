"""Write a batch's findings to the error-event schema."""

from itertools import count

from warehouse import sql
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation
from warehouse.quality.findings import COLUMNS, Findings
from warehouse.quality.screens import Screen

_EVENT, _DETAIL = "quality.error_event", "quality.error_event_detail"
_ACTIONS = ["note", "flag", "suspend", "reject", "halt"]
_SEVERITIES = ["Informational", "Warning", "Warning", "Fatal", "Fatal"]


def gather_events(changes: Changes, findings: Findings) -> Relation:
    """Every logged failure with its `event`, over scratch tables that outlive a blocked batch."""
    parts = [
        f"""(
            SELECT {part} AS part,
                   CAST({sql.literal(place.target_table)} AS VARCHAR) AS target_table,
                   CAST({sql.literal(place.source)} AS VARCHAR) AS source,
                   CAST({sql.literal(place.system)} AS VARCHAR) AS source_system,
                   {sql.names(COLUMNS)}
            FROM {failures} AS f
        )"""
        for part, (place, failures) in enumerate(findings.logged)
    ]
    if not parts:
        return Relation()
    failures = sql.union(parts)
    numbers = changes.scratch(
        "events",
        f"""
        SELECT part, _record, row_number() OVER (ORDER BY part, _record) AS event,
               max({sql.mapped("action", zip(_ACTIONS, count()))}) AS grade
        FROM {failures} AS f GROUP BY part, _record
        """,
    )
    files = changes.scratch(
        "files", "SELECT delivery_id, source, source_file, content FROM ledger.delivery"
    )
    numbered = f"""(
        SELECT n.event, n.grade, f.target_table, coalesce(d.source, f.source) AS source,
               f.source_system, d.source_file, d.content,
               CASE WHEN d.source_file IS NOT NULL THEN {sql.source_line("f")} END AS source_line,
               f.record_id, f.screen, f.column_name, f.reason, f.value, f.message
        FROM {failures} AS f
        JOIN {numbers} AS n ON n.part = f.part AND n._record = f._record
        LEFT JOIN {files} AS d ON d.delivery_id = {sql.delivery_of("f")}
    )"""
    return Relation(numbered, numbers.count)


def write_events(changes: Changes, events: Relation, screens: list[Screen], date_key: int) -> int:
    keys = _screen_keys(changes, screens)
    if not events:
        return 0
    last = changes.state.last("event")
    place = ["target_table", "source", "source_system", "source_file", "source_line"]
    columns = {
        "error_event_key": f"{last} + e.event",
        "batch_id": str(changes.id),
        "date_key": str(date_key),
        **{column: f"e.{column}" for column in place},
        "source_record_id": "e.record_id",
        "screen_key": "s.screen_key",
        "severity": sql.mapped("e.grade", enumerate(_SEVERITIES)),
        "action": sql.mapped("e.grade", enumerate(_ACTIONS)),
        "_content": "e.content",
    }
    details = {"error_event_key": f"{last} + event", "error_reason": "reason"}
    details |= {column: column for column in ("target_table", "column_name", "value", "message")}
    named = sql.values({"name": "VARCHAR", "screen_key": "BIGINT"}, keys.items())
    with changes.session.streaming():
        each = changes.one_each(
            events, "event", [*place, "content", "screen", "record_id", "grade"]
        )
        origin = f"{each} AS e LEFT JOIN {named} AS s ON s.name = e.screen"
        added = changes.add(_EVENT, columns, origin)
        changes.add(_DETAIL, details, f"{events} AS e")
    changes.state.take("event", added)
    _drop_earlier_copies(changes)
    return added


def _drop_earlier_copies(changes: Changes) -> None:
    """An event that a blocked batch has logged moves to the batch that finds it again."""
    blocked = changes.session.rows("SELECT batch_id FROM quality.batch WHERE status = 'blocked'")
    if not blocked:
        return
    same = ["target_table", "source_record_id", "source_file", "source_line", "_content"]
    named = f"""(
        SELECT e.*, s.name FROM {_EVENT} AS e
        JOIN quality.dim_screen AS s ON s.screen_key = e.screen_key
    )"""
    copies = changes.scratch(
        "copies",
        f"""
        SELECT DISTINCT b.error_event_key FROM {named} AS b
        JOIN {named} AS n ON n.name = b.name AND {sql.alike("n", "b", same)}
        WHERE n.batch_id = {changes.id} AND b.batch_id IN ({sql.literals(b for (b,) in blocked)})
        """,
    )
    for table in (_EVENT, _DETAIL) if copies else ():
        changes.session.remove(table, f"error_event_key IN (SELECT error_event_key FROM {copies})")


def drop_repeats(changes: Changes) -> int:
    """A row that is derived again may fail as it did before. That is no new event."""
    same = ["source", "source_file", "source_line", "_content", "screen_key", "action"]
    details = ["target_table", "column_name", "error_reason", "value"]
    failures = f"""
        SELECT e.error_event_key, e.batch_id,
               hash({sql.names(same, "e")}, {sql.names(details, "d")}) AS failure
        FROM {_EVENT} AS e JOIN {_DETAIL} AS d ON d.error_event_key = e.error_event_key
        WHERE e.source_line IS NOT NULL
    """
    published = "SELECT batch_id FROM quality.batch WHERE status = 'published'"
    repeated = f"""
        SELECT n.error_event_key FROM failures AS n
        LEFT JOIN (SELECT DISTINCT failure FROM failures WHERE batch_id IN ({published})) AS o
          ON o.failure = n.failure
        WHERE n.batch_id = {changes.id} GROUP BY 1 HAVING count(o.failure) = count(*)
    """
    repeats = changes.scratch("repeats", sql.steps({"failures": failures}, repeated))
    for table in (_EVENT, _DETAIL) if repeats else ():
        changes.session.remove(table, f"error_event_key IN (SELECT error_event_key FROM {repeats})")
    return repeats.count


def _screen_keys(changes: Changes, screens: list[Screen]) -> dict[str, int]:
    """A screen gets a new key when its definition changes, so old events keep their meaning."""
    listed = changes.session.rows("SELECT name, definition, screen_key FROM quality.dim_screen")
    known = {(name, definition): key for name, definition, key in listed}
    rows = []
    for screen in screens:
        if (screen.name, screen.definition) not in known:
            key = known[screen.name, screen.definition] = changes.state.take("screen")
            rows.append(
                {
                    "screen_key": key,
                    "name": screen.name,
                    "kind": screen.kind,
                    "definition": screen.definition,
                }
            )
    changes.write("quality.dim_screen", rows)
    return {screen.name: known[screen.name, screen.definition] for screen in screens}
