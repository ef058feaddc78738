"""Keep stewards' decisions when a line is read again: by a rebuild, or in a rewritten file."""

from collections.abc import Sequence
from dataclasses import replace

from warehouse import sql
from warehouse.declarations.source import Source
from warehouse.log import corrections, erased, store
from warehouse.log.corrections import CORRECTIONS, DISMISS, FIX
from warehouse.log.deliveries.ledger import Entry
from warehouse.log.relation import Relation, together
from warehouse.log.verdicts import VERDICTS
from warehouse.pipeline.corrections.deciding import work_files
from warehouse.pipeline.readers import grains_of
from warehouse.quality.batch import Batch
from warehouse.records import LOGGED, REJECT, marker
from warehouse.screening.screen import screen


def after_reading_again(
    batch: Batch, source: Source, rows: Relation, log: Relation
) -> tuple[Relation, Relation]:
    """`rows` were read again from their files. Returns them as decided, and which those are.

    A fixed record keeps the values that were set, and its other columns are read in the new way.
    A dismissed record that failed the schema stays as it was, and so does an erased person's.
    """
    fixed, dismissed = (corrections.decided(batch, a, source.name) for a in (FIX, DISMISS))
    parts = [log.where(f"_severity >= {REJECT}").among(dismissed).among(rows)]
    if erased.any_erased(batch.state):  # Only the fix may say whose record the file's line is.
        is_erased = erased.has_stand_in([*source.columns])
        theirs = log.among(fixed).among(rows).without(parts[0]).where(is_erased)
        parts.append(theirs)
    fixed = batch.materialize("fixed", fixed.among(rows).without(*parts))
    layout = source.columns | LOGGED
    for (marks,) in batch.session.rows(f"SELECT DISTINCT columns FROM {fixed}") if fixed else ():
        typed = [column for column in source.columns if marker(column) in marks]
        listed = {c: f"{'o' if c in typed else 'r'}.{sql.quote(c)}" for c in layout}
        own = rows.among(fixed.where(f"columns = {sql.literal(marks)}"))
        origin = f"{own} AS r JOIN {log} AS o ON o._record = r._record"
        merged = Relation(f"(SELECT {sql.selecting(listed)} FROM {origin})", fixed.count)
        files, folder = work_files(batch, source, merged, {}, typed), batch.new_folder("screened")
        given = batch.timezone, batch.now, batch.id, grains_of(batch.star, source)
        screened = screen(source, files, folder, *given)
        parts.append(batch.stage("fixed", screened.records, layout, fixed.count))
    return _replaced(batch, source, rows, together(parts, [*layout]))


def in_new_versions(
    batch: Batch, source: Source, rows: Relation, log: Relation, pairs: Sequence[tuple[int, int]]
) -> tuple[Relation, Relation]:
    """A line that a rewritten file only repeats stays fixed or dismissed. Returns the same.

    `pairs` has each new delivery, with the version of its file that it rewrites.
    """
    earlier = batch.table(CORRECTIONS).where(sql.in_deliveries(old for _, old in pairs))
    if not (pairs and rows) or not (earlier := batch.materialize("earlier", earlier)):
        return rows, Relation()
    repeats = _repeats(batch, source, rows, log, pairs, earlier)

    def moved(old: Relation, columns: list[str]) -> Relation:
        """Rows about the older lines, as rows about their repeats."""
        listed = f"{sql.names(columns, 'r')}, r._record - p.earlier + p._record AS _record"
        origin = f"{old} AS r JOIN {repeats} AS p ON p.earlier = {sql.origin_of('r')}"
        return batch.scratch("moved", f"SELECT {listed} FROM {origin}") if old else old

    columns = ["source", "action", "columns", "delivered_as"]
    batch.copy(CORRECTIONS, moved(earlier, columns), ["_record", *columns])
    verdicts = batch.table(VERDICTS).where("reason IS NOT NULL")
    verdicts = verdicts.among(earlier.where(f"action = '{DISMISS}'"))
    batch.copy(VERDICTS, moved(verdicts, ["_holder", "reason"]), ["_record", "_holder", "reason"])
    stays = together(
        [earlier.where(f"action = '{FIX}'"), log.where(f"_severity >= {REJECT}")], ["_record"]
    )
    entries = moved(log.among(stays), [c for c in source.columns | LOGGED if c != "_record"])
    return _replaced(batch, source, rows, entries)


def rewritten(earlier: Sequence[Entry], new: Sequence[Entry]) -> list[tuple[int, int]]:
    """Each new delivery that rewrites a file, with the delivery that holds the older records."""
    latest = {entry.source_file: entry.original for entry in earlier}
    return [(e.delivery_id, latest[e.source_file]) for e in new if e.source_file in latest]


def _repeats(
    batch: Batch,
    source: Source,
    rows: Relation,
    log: Relation,
    pairs: Sequence[tuple[int, int]],
    decided: Relation,
) -> Relation:
    """Each new `_record` that repeats the decided one `earlier`. Equal lines pair off in turn."""
    versions = batch.listed({"newer": "BIGINT", "older": "BIGINT"}, pairs)
    text = f"coalesce(r.__text, {sql.as_json(source.columns, 'r')})"
    named = decided.select(f"DISTINCT {sql.origin_of('r')} AS _record, r.delivered_as")
    first_entries = store.entries(batch.session, batch.state, source, log.count).where(
        f"r._record IN (SELECT delivered_as FROM {named} AS c)"
    )
    steps = {
        "delivered": f"""
            SELECT r._record, min_by({text}, r._batch) AS text FROM {first_entries} AS r GROUP BY 1
        """,
        "older_lines": f"""
            SELECT r._record, v.newer, coalesce(d.text, {text}) AS text,
                   c._record IS NOT NULL AS is_decided
            FROM {log.where(sql.in_deliveries(old for _, old in pairs))} AS r
            JOIN {versions} AS v ON v.older = {sql.delivery_of("r")}
            LEFT JOIN {named} AS c ON c._record = r._record
            LEFT JOIN delivered AS d ON d._record = c.delivered_as
        """,
        "newer_lines": f"""
            SELECT r._record, {sql.delivery_of("r")} AS newer, {text} AS text
            FROM {rows.where(sql.in_deliveries(new for new, _ in pairs))} AS r
        """,
    }
    for side in ("older", "newer"):
        steps[f"{side}_turns"] = f"""
            SELECT l.*, row_number() OVER (PARTITION BY newer, text ORDER BY _record) AS turn
            FROM {side}_lines AS l WHERE text IN (SELECT text FROM delivered)
        """
    result = f"""
        SELECT n._record, o._record AS earlier FROM newer_turns AS n
        JOIN older_turns AS o ON {sql.equal("o", "n", ["newer", "text", "turn"])}
        WHERE o.is_decided
    """
    return batch.scratch("repeats", sql.steps(steps, result))


def _replaced(
    batch: Batch, source: Source, rows: Relation, decided: Relation
) -> tuple[Relation, Relation]:
    columns = [column for column in source.columns | LOGGED if column != "_batch"]
    listed = f"{sql.names(columns, 'r')}, CAST({batch.id} AS BIGINT) AS _batch"
    if not (decided := batch.materialize("decided", decided.select(listed))):
        return rows, decided
    both = together([rows.without(decided), decided], [*columns, "_batch"])
    return replace(both, count=rows.count), decided
