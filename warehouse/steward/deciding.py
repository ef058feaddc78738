"""The two steps of every action: see its effect, then give a reason and confirm it."""

from collections.abc import Callable
from dataclasses import asdict

from starlette.responses import RedirectResponse, Response

from warehouse.mirrors import catch_up
from warehouse.problems import Problem
from warehouse.quality.outcome import Outcome
from warehouse.report import refresh_report
from warehouse.steward import actions, quarantine, screens
from warehouse.steward.actions import Action
from warehouse.steward.visit import Visit

_EFFECTS = {
    "loaded": "Loaded",
    "unchanged": "Unchanged",
    "superseded": "Superseded",
    "rejected": "Rejected",
    "suspended": "Held back",
    "flagged": "Flagged",
    "released": "Released",
    "moved": "Moved to another member",
    "revised": "Revised",
    "deleted": "Deleted",
    "placeholders": "New placeholders",
}


def decide(visit: Visit) -> Response:
    """Until it is confirmed with a reason, an action is only a dry run."""
    action, reason = actions.asked_for(visit), visit.given.get("reason", "").strip()
    is_confirmed = visit.path == "/confirm"
    dry_run = not (is_confirmed and reason)
    try:
        outcome = _perform(visit, action, reason or "A dry run.", dry_run=dry_run)
    except Problem as refusal:
        if action.name != "fix":
            raise
        return screens.fix_form(visit, str(refusal))
    if dry_run:
        lacking = "Give a reason. It is kept with the decision." if is_confirmed else None
        return _effect(visit, action, outcome, lacking)
    refresh_report(visit.steward.project, visit.steward.patterns)
    with visit.steward.acting:
        catch_up(visit.steward.star, visit.steward.project, visit.steward.engine)
    if outcome and outcome.reasons:
        return _effect(visit, action, outcome, None)
    return RedirectResponse(visit.url(action.back, done=1), 303)


def _perform(visit: Visit, action: Action, reason: str, *, dry_run: bool) -> Outcome | None:
    """The page never queues behind a load, since what it shows would be out of date by then."""
    with visit.steward.acting:
        if visit.steward.project.is_busy():
            raise Problem("A load is running, so nothing was done. Try again when it has ended.")
        return action.perform(reason, dry_run)


def _effect(visit: Visit, action: Action, outcome: Outcome | None, problem: str | None) -> Response:
    counts = {name: asdict(one) for name, one in outcome.counts.items()} if outcome else {}
    counts = {name: one for name, one in counts.items() if any(map(one.get, _EFFECTS))}
    kinds = {k: label for k, label in _EFFECTS.items() if any(c[k] for c in counts.values())}
    status = 400 if problem else 409 if outcome and outcome.reasons else 200
    found = {"action": action, "outcome": outcome, "counts": counts, "kinds": kinds}
    listing = None
    if outcome and outcome.corrected:
        listing = quarantine.listing(visit.reading, visit.selection, 0, 1)
    return visit.render("effect.html", status, problem=problem, listing=listing, **found)


STEPS: dict[str, Callable[[Visit], Response]] = {"/preview": decide, "/confirm": decide}
