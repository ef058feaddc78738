"""Close a batch: decide whether it may be published, and write what is kept either way."""

from dataclasses import asdict
from datetime import UTC, datetime

import xxhash

from warehouse.declarations.source import Source
from warehouse.log.changes import Changes
from warehouse.log.deliveries import Taken
from warehouse.log.ledger import Ledger
from warehouse.log.state import State
from warehouse.log.work import Work
from warehouse.pipeline.batch import Batch
from warehouse.pipeline.outcome import Outcome
from warehouse.pipeline.shapes import fingerprint
from warehouse.pipeline.upkeep import end_set_aside, prepare_quality
from warehouse.quality import views
from warehouse.quality.events import gather_events, write_events
from warehouse.quality.screens import all_screens
from warehouse.star.holder import Holder

_REASONS_KEPT = 20


def attempt_of(files: list[tuple[str, str, str]], declarations: str) -> str:
    """The same for two loads of the same sources, files and contents, declared the same way."""
    return xxhash.xxh3_64_hexdigest(ascii((files, declarations)).encode())


def conclude(
    batch: Batch,
    ledger: Ledger,
    holders: dict[str, Holder],
    taken: dict[Source, Taken],
    declarations: str,
) -> Outcome:
    blocks, accept = batch.findings.blocks, batch.options.accept
    arrivals = [(s.name, a.delivery.name, a.content) for s, t in taken.items() for a in t.arrivals]
    verdicts = batch.findings.verdicts
    presented = [*(table.table for table in batch.star.tables), "dim_date", "dim_audit"]
    outcome = Outcome(
        "ready",
        batch.id,
        len(arrivals),
        {name: batch.counts[name] for name in holders},
        dict(batch.findings.failed),
        reasons=[block.reason for block in blocks if not (accept and block.can_accept)],
        can_accept=all(block.can_accept for block in blocks),
        accepted=[block.reason for block in blocks if accept and block.can_accept],
        not_judged=[rule for rule, days in verdicts.items() if set(days) == {"not judged"}],
        rows={name: batch.table(f"presentation.{name}").count for name in presented}
        | batch.mart_rows,
    )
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
    maintained = [
        declarations,
        *holders,
        *(f"{h.name}.{key}" for h in holders.values() for key in h.keys),
    ]
    for source, name in {file[:2] for file in ledger.set_aside} & {file[:2] for file in arrivals}:
        end_set_aside(batch, source, name)  # It has changed since.
    last = batch.state.last("delivery")
    batch.write("ledger.coverage", [{"name": name, "delivery_id": last} for name in maintained])
    if declarations not in ledger.maintained:
        views.define_views(batch.session, views.star_views(batch.star))
    if batch.options.rebuild:
        aside = [
            dict(zip(("source", "source_file", "content"), row, strict=True))
            for row in sorted(ledger.set_aside)
        ]
        batch.write(
            "ledger.set_aside",
            [row | {"reason": "set aside before a rebuild", "since": batch.now} for row in aside],
        )
    why = batch.options.resolve.reason if batch.options.resolve else None
    if outcome.accepted:
        why = _joined([f"Accepted: {accept}", *outcome.accepted])
    _write_record(batch, batch, outcome, events, why, None)
    return outcome


def _publish_events_alone(batch: Batch, outcome: Outcome, events: Work, attempt: str) -> None:
    session = batch.session
    session.start_over()
    state = State.read(session)
    if state.layouts:
        last = session.rows(
            "SELECT batch_id, _attempt FROM quality.batch ORDER BY batch_id DESC LIMIT 1"
        )
        if last and last[0][1] == attempt:
            outcome.batch_id = last[0][0]
            return
    changes = Changes(session, state, state.take("batch"))
    prepare_quality(changes)
    _write_record(batch, changes, outcome, events, _joined(outcome.reasons), attempt)
    session.publish()


def _write_record(
    batch: Batch,
    changes: Changes,
    outcome: Outcome,
    events: Work,
    reason: str | None,
    attempt: str | None,
) -> None:
    today = int(f"{batch.today:%Y%m%d}")
    outcome.events = write_events(changes, events, all_screens(batch.star), today)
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
    changes.state.write(changes.session)


def _joined(reasons: list[str]) -> str:
    more = [f"And {len(reasons) - _REASONS_KEPT:,} more."] if len(reasons) > _REASONS_KEPT else []
    return "\n".join(reasons[:_REASONS_KEPT] + more)
