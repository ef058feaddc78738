"""Close a batch: decide whether it may be published, and write what is kept either way."""

from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

import xxhash

from warehouse.declarations.source import Source
from warehouse.loading import views
from warehouse.loading.batch import Batch, Counts
from warehouse.loading.changes import Changes
from warehouse.loading.deliveries import Taken
from warehouse.loading.events import gather_events, write_events
from warehouse.loading.holder import Holder
from warehouse.loading.ledger import Ledger
from warehouse.loading.screens import all_screens
from warehouse.loading.state import State
from warehouse.loading.upkeep import prepare_quality
from warehouse.loading.work import Work

_REASONS_KEPT = 20


@dataclass
class Outcome:
    status: str
    """`nothing new`, `blocked`, `ready` (past the gate) or `published`."""
    batch_id: int | None = None
    files: int = 0
    counts: dict[str, Counts] = field(default_factory=dict)
    failed: dict[tuple[str, str, str], int] = field(default_factory=dict)
    """Failures by screen, reason and action."""
    reasons: list[str] = field(default_factory=list)
    """Why it is blocked."""
    can_accept: bool = False
    accepted: list[str] = field(default_factory=list)
    """What would have blocked it."""
    events: Work = field(default_factory=Work)


def conclude(
    batch: Batch,
    ledger: Ledger,
    holders: dict[str, Holder],
    taken: dict[Source, Taken],
    declarations: str,
) -> Outcome:
    blocks, accept = batch.findings.blocks, batch.options.accept
    arrivals = [(s.name, a.delivery.name, a.content) for s, t in taken.items() for a in t.arrivals]
    outcome = Outcome(
        "ready",
        batch.id,
        len(arrivals),
        {name: batch.counts[name] for name in holders},
        dict(batch.findings.failed),
        reasons=[block.reason for block in blocks if not (accept and block.can_accept)],
        can_accept=all(block.can_accept for block in blocks),
        accepted=[block.reason for block in blocks if accept and block.can_accept],
        events=gather_events(batch, batch.findings),
    )
    attempt = xxhash.xxh3_64_hexdigest(repr((arrivals, declarations, outcome.reasons)).encode())
    if outcome.reasons:
        outcome.status = "blocked"
        if not batch.options.dry_run:
            _publish_events_alone(batch, outcome, attempt)
        return outcome
    maintained = [
        declarations,
        *holders,
        *(f"{h.name}.{key}" for h in holders.values() for key in h.keys),
    ]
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
    _write_record(batch, batch, outcome, "published", why, attempt)
    return outcome


def _publish_events_alone(batch: Batch, outcome: Outcome, attempt: str) -> None:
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
    _write_record(batch, changes, outcome, "blocked", _joined(outcome.reasons), attempt)
    session.publish()


def _write_record(
    batch: Batch, changes: Changes, outcome: Outcome, status: str, reason: str | None, attempt: str
) -> None:
    write_events(changes, outcome.events, all_screens(batch.star), int(f"{batch.today:%Y%m%d}"))
    row = {
        "batch_id": changes.id,
        "status": status,
        "command": batch.options.command,
        "started_at": batch.now,
        "finished_at": max(batch.now, datetime.now(UTC).replace(tzinfo=None)),
        "reason": reason,
        "_attempt": attempt if status == "blocked" else None,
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
