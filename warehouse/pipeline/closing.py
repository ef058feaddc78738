"""Close a batch: decide whether it may be published, and write what is kept either way."""

from dataclasses import asdict
from datetime import UTC, datetime

import xxhash

from warehouse.declarations.column_notes import table_comments
from warehouse.declarations.source import Source
from warehouse.log.changes import Changes
from warehouse.log.deliveries.arrivals import Taken
from warehouse.log.deliveries.ledger import Ledger
from warehouse.log.relation import Relation
from warehouse.pipeline.changing import losses
from warehouse.pipeline.migration import migrated
from warehouse.pipeline.shapes import fingerprint
from warehouse.pipeline.upkeep.skipping import end_set_aside
from warehouse.pipeline.upkeep.transactions import prepare_quality
from warehouse.problems import WrongCall
from warehouse.quality import decisions, views
from warehouse.quality.batch import Batch
from warehouse.quality.events import drop_repeats, gather_events, write_events
from warehouse.quality.outcome import Difference, Outcome
from warehouse.quality.screens import all_screens

_REASONS_KEPT = 20


def attempt_of(files: list[tuple[str, str, str]], declarations: str) -> str:
    """The same for two loads of the same sources, files and contents, declared the same way."""
    return xxhash.xxh3_64_hexdigest(ascii((files, declarations)).encode())


def conclude(
    batch: Batch, ledger: Ledger, taken: dict[Source, Taken], differences: dict[str, Difference]
) -> Outcome:
    blocks, accept = batch.findings.blocks, batch.options.accept
    arrivals = [
        (s.name, a.entry.source_file, a.entry.content) for s, t in taken.items() for a in t.arrivals
    ]
    verdicts = batch.findings.verdicts
    presented = [*(table.table for table in batch.star.tables), "dim_date", "dim_audit"]
    outcome = Outcome(
        "ready",
        batch.id,
        len(arrivals),
        dict(sorted(batch.counts.items(), key=lambda counted: not counted[0].startswith("stg_"))),
        dict(batch.findings.failed),
        reasons=[block.reason for block in blocks if not (accept and block.can_accept)],
        corrected=batch.corrected,
        can_accept=all(block.can_accept for block in blocks),
        accepted=[block.reason for block in blocks if accept and block.can_accept],
        not_judged=[rule for rule, days in verdicts.items() if set(days) == {"not judged"}],
        rows={name: batch.table(f"presentation.{name}").count for name in presented}
        | batch.mart_rows,
        differences=differences,
    )
    loses_rows = any(difference.removed for difference in differences.values())
    if loses_rows and not (outcome.reasons or batch.options.may_lose_rows or batch.options.dry_run):
        raise WrongCall(losses.refusal(differences))
    listed = {*(outcome.reasons or outcome.accepted)}
    outcome.causes = [block.cause for block in blocks if block.reason in listed]
    events = gather_events(batch, batch.findings)
    # The first half is what a sensor can know without reading any file or database.
    files = [arrival for arrival in arrivals if arrival[0] in batch.state.sources]
    attempt = attempt_of(files, fingerprint(batch.star)) + attempt_of(arrivals, repr(blocks))
    if outcome.reasons:
        outcome.status = "blocked"
        if not batch.options.dry_run:
            _publish_events_alone(batch, outcome, events, attempt)
        return outcome
    for source, name in {file[:2] for file in ledger.set_aside} & {file[:2] for file in arrivals}:
        end_set_aside(batch, source, name)  # It has changed since.
    if str(batch.id) in batch.state.undo:
        for view in [
            view for view in batch.state.views if view.startswith("presentation.members_")
        ]:
            if view.replace("members_", "dim_", 1) not in batch.state.layouts:
                batch.session.drop(view)
                del batch.state.views[view]
        views.define_views(batch, views.star_views(batch.star, batch.state))
    for table, comments in table_comments(batch.star.tables).items():
        batch.session.comment(table, comments)
    decision = batch.options.resolve or batch.options.correction
    why = decision.reason if decision else None
    if outcome.accepted:
        why = _joined([f"Accepted: {accept}", *outcome.accepted])
    _record_decisions(batch, outcome)
    _write_record(batch, batch, outcome, events, why, None)
    return outcome


def _record_decisions(batch: Batch, outcome: Outcome) -> None:
    options = batch.options
    if resolved := options.resolve:
        subject = f"dim_{resolved.dimension} {'|'.join(resolved.key)}"
        decisions.record(batch, "resolve", subject, resolved.reason)
    if options.rebuild:
        subject = ", ".join(options.tables) or "all tables"
        decisions.record(batch, "rebuild", subject, options.reason)
    if outcome.accepted:
        screens = dict.fromkeys(cause.screen for cause in outcome.causes)
        decisions.record(batch, "accept", ", ".join(screens), options.accept)


def _publish_events_alone(batch: Batch, outcome: Outcome, events: Relation, attempt: str) -> None:
    session = batch.session
    session.start_over()
    state = migrated(session, batch.folder)
    if state.layouts:
        last = session.rows(
            "SELECT batch_id, _attempt FROM quality.batch ORDER BY batch_id DESC LIMIT 1"
        )
        if last and last[0][1] == attempt:
            outcome.batch_id = last[0][0]
            return
    changes = Changes(session, state, state.take("batch"), batch.folder)
    prepare_quality(changes)
    _write_record(batch, changes, outcome, events, _joined(outcome.reasons), attempt)
    session.publish()


def _write_record(
    batch: Batch,
    changes: Changes,
    outcome: Outcome,
    events: Relation,
    reason: str | None,
    attempt: str | None,
) -> None:
    today = int(f"{batch.today:%Y%m%d}")
    outcome.events = write_events(changes, events, all_screens(batch.star), today)
    if outcome.events and batch.options.rebuild and not outcome.reasons:
        outcome.events -= drop_repeats(changes)
    row = {
        "batch_id": changes.id,
        "status": "blocked" if outcome.reasons else "published",
        "command": batch.options.command,
        "started_at": batch.now,
        "finished_at": max(batch.now, datetime.now(UTC).replace(tzinfo=None)),
        "reason": reason,
        "_attempt": attempt,
    }
    changes.write("quality.batch", [row])
    counted = [
        {"batch_id": changes.id, "target_table": name} | asdict(c)
        for name, c in outcome.counts.items()
    ]
    changes.write("quality.batch_table", counted)
    own = {"batch_id": changes.id} | ({"loaded": 0} if outcome.reasons else {})
    changes.write("quality.batch_file", [file | own for file in batch.files])
    changes.state.write(changes.session)


def _joined(reasons: list[str]) -> str:
    more = [f"And {len(reasons) - _REASONS_KEPT:,} more."] if len(reasons) > _REASONS_KEPT else []
    return "\n".join(reasons[:_REASONS_KEPT] + more)
