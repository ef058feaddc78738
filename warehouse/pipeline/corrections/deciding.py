"""Carry out a steward's fix or dismissal, as part of a batch."""

from collections.abc import Collection, Mapping

import polars as pl

from warehouse import sql
from warehouse.declarations.source import Source
from warehouse.log import corrections
from warehouse.log.corrections import CORRECTIONS, DISMISS, FIX
from warehouse.log.relation import Relation, is_in
from warehouse.problems import Problem, WrongCall, suggest
from warehouse.quality import decisions
from warehouse.quality.batch import Batch
from warehouse.quality.quarantine import FILE, Correction, Selection
from warehouse.quality.waiting import QUARANTINE
from warehouse.records import REJECT, delivery_of, marker
from warehouse.screening.text import amend
from warehouse.sources.delivery import Delivery

_MOST_SHOWN = 5


def decide(batch: Batch, wanted: Correction) -> None:
    """Note the decision. A dismissal is then done; a fix has yet to be screened."""
    picked = _picked(batch, wanted.selection)
    first = f"SELECT {FILE}, source_line FROM {picked} ORDER BY _record LIMIT 1"
    [(file, line)] = batch.session.rows(first)
    counted = f"SELECT count(DISTINCT _record), count(DISTINCT {FILE}) FROM {picked}"
    [(batch.corrected, files)] = batch.session.rows(counted)
    subject = f"{batch.corrected:,} records of {file if files == 1 else f'{files:,} files'}"
    if batch.corrected == 1 and line:
        subject = f"{file}:{line}"
    decisions.record(batch, wanted.action, subject, wanted.reason)

    for (source,) in batch.session.rows(f"SELECT DISTINCT source FROM {picked}"):
        own = picked.where(f"source = {sql.literal(source)}")
        if wanted.values:
            _check_columns(batch, source, wanted.values)
            own = own.select(f"{sql.origin_of('r')} AS _record")
        corrections.note(batch, wanted.action, source, _as_decided(batch, source, own, wanted))
    if wanted.action == DISMISS:
        batch.retire(QUARANTINE, is_in(picked), "dismissed")


def to_screen(batch: Batch, source: Source, log: Relation) -> list[Delivery]:
    """Work files that hold this source's records with their new values."""
    assert batch.options.correction and batch.options.correction.values
    fixed = batch.added_to(CORRECTIONS).where(f"source = {sql.literal(source.name)}")
    return work_files(batch, source, log.among(fixed), batch.options.correction.values)


def work_files(
    batch: Batch,
    source: Source,
    records: Relation,
    texts: Mapping[str, str],
    typed: Collection[str] = (),
) -> list[Delivery]:
    """Entries of the log as files to screen. `amend` says what `texts` and `typed` are."""
    if not records:
        return []
    columns = [*source.columns, "_record", "__text", "__omitted"]
    query = f"""
        SELECT {sql.names(columns, "r")}, d.source_file FROM {records} AS r
        JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of("r")}
    """
    frame = batch.session.frame(query, [*columns, "__file"])
    kinds = delivery_of(pl.col("_record")), "__file", "__omitted", pl.col("__text").is_null()
    files = []
    for (number, name, *_), alike in frame.group_by(kinds) if frame.height else ():
        files.append(Delivery(number, name, batch.new_folder("fixed") / "records.parquet"))
        amend(source, name, alike, texts, typed, files[-1].path)
    return files


def refuse_failing(batch: Batch, records: Relation, faults: Relation) -> None:
    """Refuse a fix unless each of its records passes the schema."""
    failing = faults.where("action IN ('reject', 'halt')").select("_record, message AS reason")
    _refuse(batch, failing.among(records.where(f"_severity >= {REJECT}")))


def refuse_quarantined(batch: Batch) -> None:
    """Refuse a fix that leaves its record in quarantine, or that puts another there."""
    if not (batch.options.correction and batch.options.correction.action == FIX):
        return
    fixed = f"SELECT _record FROM {batch.added_to(CORRECTIONS)} AS c"
    is_concerned = f"r._batch = {batch.id} OR {sql.origin_of('r')} IN ({fixed})"
    _refuse(batch, batch.table(QUARANTINE).where(is_concerned))


def _refuse(batch: Batch, failing: Relation) -> None:
    if not (failing := batch.materialize("failing", failing, ["_record", "reason"])):
        return
    first = batch.session.rows(f"SELECT * FROM {failing} ORDER BY 1, 2 LIMIT {_MOST_SHOWN}")
    lines = [f"  - {batch.place_of(record)}: {reason}" for record, reason in first]
    lines += [f"  ... and {failing.count - len(first):,} more."] * (failing.count > len(first))
    lead = "The fix does not pass the screens, so nothing was changed."
    raise Problem("\n".join([lead, *lines]))


def _picked(batch: Batch, selection: Selection) -> Relation:
    if selection.stamp and selection.stamp != selection.measure(batch.session)[1]:
        raise Problem(
            "These records have changed since the page was drawn, so nothing was done. "
            "Look at them again."
        )
    picked = batch.materialize(
        "picked", Relation(selection.rows, 1), ["_record", "source", "source_file", "source_line"]
    )
    place = f"{selection.file}:{selection.line}" if selection.line else selection.file
    if not picked:
        raise WrongCall(
            f"No record {f'of {place} ' if place else ''}is in quarantine. "
            "`warehouse errors --action reject` names the file and line of each rejected record."
        )
    deliveries = f"SELECT count(DISTINCT {sql.delivery_of('r')}) FROM {picked} AS r"
    if selection.line and batch.session.value(deliveries) > 1:
        raise WrongCall(
            f"Several deliveries have a record in quarantine at {place}. Tell them apart with "
            "--search TEXT, or on the page of `warehouse steward`."
        )
    return picked


def _check_columns(batch: Batch, name: str, columns: Collection[str]) -> None:
    source = next((source for source in batch.star.sources if source.name == name), None)
    if source is None:
        raise WrongCall(
            f"{name} is not a declared source, so it has no delivered record to fix. Mend the "
            "records that this one was made from, or dismiss it."
        )
    for column in columns:
        if column not in source.columns:
            raise WrongCall(f"{name} has no column {column!r}. {suggest(column, source.columns)}")
        if column in source.from_path:
            raise WrongCall(f"{column} comes from the file's name, so a fix cannot set it.")


def _as_decided(batch: Batch, source: str, records: Relation, wanted: Correction) -> Relation:
    """A record that is fixed a second time keeps what is known of the first."""
    columns = sql.literal("".join(map(marker, wanted.values or ())))
    query = f"""
        SELECT DISTINCT r._record, coalesce(c.columns, '') || {columns} AS columns,
               coalesce(c.delivered_as, {sql.origin_of("r")}) AS delivered_as
        FROM {records} AS r
        LEFT JOIN (
            SELECT _record, max(columns) AS columns, min(delivered_as) AS delivered_as
            FROM {CORRECTIONS} WHERE source = {sql.literal(source)} GROUP BY _record
        ) AS c ON c._record = r._record
    """
    return batch.scratch("decided", query)
