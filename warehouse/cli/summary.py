"""What a batch did, at a glance."""

from collections import Counter
from dataclasses import asdict

from warehouse.cli.output import count_of, one_line, say, say_json, say_table
from warehouse.quality.outcome import Outcome

_ALWAYS = ("read", "loaded")
_MOST_LINES = 12
_ACTIONS = {
    "halt": "halted",
    "reject": "rejected",
    "suspend": "suspended",
    "flag": "flagged",
    "note": "noted",
}


def summarize(outcome: Outcome, *, as_json: bool, dry_run: bool) -> None:
    if as_json:
        say_json(_as_json(outcome, dry_run))
    elif outcome.status == "nothing new":
        say("Nothing new.")
    else:
        _say_headline(outcome, dry_run)
        _say_counts(outcome)
        for name, difference in outcome.differences.items() if not outcome.reasons else ():
            say(f"  {name}: {one_line(str(difference))}")
        _say_failures(outcome)
        _say_next(outcome, dry_run)


def _as_json(outcome: Outcome, dry_run: bool) -> dict[str, object]:
    failures = [
        {"screen": screen, "reason": reason, "action": action, "count": count}
        for (screen, reason, action), count in outcome.failed.items()
    ]
    return {
        "status": outcome.status,
        "dry_run": dry_run,
        "batch_id": None if dry_run else outcome.batch_id,
        "files": outcome.files,
        "corrected": outcome.corrected,
        "tables": {name: asdict(counts) for name, counts in outcome.counts.items()},
        "failures": failures,
        "not_judged": outcome.not_judged,
        "reasons": outcome.reasons,
        "accepted": outcome.accepted,
    }


def _say_headline(outcome: Outcome, dry_run: bool) -> None:
    files = count_of(outcome.files, "file")
    if outcome.corrected:
        files = f"a decision on {count_of(outcome.corrected, 'record')}"
    if outcome.status == "blocked":
        what = "Dry run: the batch would be" if dry_run else f"Batch {outcome.batch_id} is"
        say(f"{what} blocked. The published star is unchanged.", colour="red", bold=True)
    elif dry_run:
        say(f"Dry run: {files} would be published. Nothing was kept.", colour="green", bold=True)
    else:
        say(f"Published batch {outcome.batch_id}: {files}.", colour="green", bold=True)
    reasons = outcome.reasons or [f"Accepted: {reason}" for reason in outcome.accepted]
    for reason in reasons[:_MOST_LINES]:
        say(f"  - {one_line(reason)}")
    if len(reasons) > _MOST_LINES:
        say(f"  ... and {len(reasons) - _MOST_LINES:,} more.")


def _say_counts(outcome: Outcome) -> None:
    tables = {name: asdict(c) for name, c in outcome.counts.items() if any(asdict(c).values())}
    if tables and outcome.status != "blocked":
        kinds = next(iter(tables.values()))
        shown = [k for k in kinds if k in _ALWAYS or any(counts[k] for counts in tables.values())]
        say()
        rows = [[name, *(counts[k] or None for k in shown)] for name, counts in tables.items()]
        say_table(["table", *shown], rows)


def _say_failures(outcome: Outcome) -> None:
    grouped: dict[tuple[str, str], Counter[str]] = {}
    for (screen, reason, action), count in outcome.failed.items():
        grouped.setdefault((action, screen), Counter())[reason] += count
    rows = [
        [
            _ACTIONS[action],
            screen,
            ", ".join(f"{n:,} {reason}" for reason, n in reasons.most_common()),
        ]
        for wanted in _ACTIONS
        for (action, screen), reasons in grouped.items()
        if action == wanted
    ]
    if rows:
        say()
        say_table(["action", "screen", "failures"], rows[:_MOST_LINES])
    if len(rows) > _MOST_LINES:
        say(f"  ... and {len(rows) - _MOST_LINES} more.")
    if outcome.not_judged:
        say(f"\nNot judged, for want of a baseline: {', '.join(outcome.not_judged)}.")


def _say_next(outcome: Outcome, dry_run: bool) -> None:
    if outcome.failed and not dry_run:
        say("\nSee each failure with `warehouse errors`.")
    if outcome.status == "blocked" and {c.reason for c in outcome.causes} == {"Redeclared"}:
        say("See what would change with `warehouse plan`, and apply it with `warehouse rebuild`.")
    elif outcome.status == "blocked":
        remedies = ["Mend the cause and load again"]
        if any(
            cause.file and not cause.file.endswith(("/database", "/asset"))
            for cause in outcome.causes
        ):
            remedies.append("set a file aside with `warehouse skip FILE`")
        remedies += ["publish anyway with --accept REASON"] * outcome.can_accept
        say(f"{', or '.join(remedies)}.")
