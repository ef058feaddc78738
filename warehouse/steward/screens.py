"""The screens that only read."""

from collections.abc import Callable

from starlette.responses import Response, StreamingResponse

from warehouse.report import answers, batches
from warehouse.steward import actions, keys, members, quarantine
from warehouse.steward.export import as_csv
from warehouse.steward.visit import PAGE_SIZE, Visit


def overview(visit: Visit) -> Response:
    found = answers.answers(visit.reading, visit.steward.project, visit.steward.patterns)
    return visit.render("overview.html", 200, **found)


def causes(visit: Visit) -> Response:
    return visit.render("causes.html", groups=quarantine.groups(visit.reading, visit.selection))


def records(visit: Visit) -> Response:
    listing = quarantine.listing(visit.reading, visit.selection, visit.skipped, PAGE_SIZE)
    return visit.render("records.html", listing=listing)


def export(visit: Visit) -> Response:
    steward, saved = visit.steward, 'attachment; filename="quarantine.csv"'
    chunks = as_csv(steward.engine, steward.star, visit.selection)
    return StreamingResponse(chunks, 200, {"Content-Disposition": saved}, "text/csv")


def fix_form(visit: Visit, problem: str | None = None) -> Response:
    """One record, or a group, with a field for each column. What was typed stays in the fields."""
    listing = quarantine.listing(visit.reading, visit.selection, 0, PAGE_SIZE)
    values = quarantine.values_to_fix(visit.migrated, visit.steward.star, listing)
    status = 409 if problem else 200
    return visit.render("fix.html", status, listing=listing, values=values, problem=problem)


def late(visit: Visit) -> Response:
    lists = members.awaited(visit.migrated, visit.steward.star, visit.skipped, PAGE_SIZE)
    return visit.render("late.html", lists=lists)


def key(visit: Visit) -> Response:
    wanted = visit.given.get("key", "").strip()
    found = (
        keys.all_about(visit.migrated, visit.steward.star, wanted, PAGE_SIZE) if wanted else None
    )
    return visit.render("key.html", wanted=wanted, found=found)


def files(visit: Visit) -> Response:
    reading = visit.reading
    found = answers.state_of_loading(reading, visit.steward.project, visit.steward.patterns)
    failures = quarantine.blocking_failures(reading, found["blocked"]) if found["blocked"] else []
    stamp = actions.stamp_of_files(visit, found["pending"])
    return visit.render("files.html", 200, **found, failures=failures, stamp=stamp)


def history(visit: Visit) -> Response:
    page = f"ORDER BY 1 DESC LIMIT {PAGE_SIZE + 1} OFFSET {visit.skipped}"
    return visit.render(
        "history.html",
        batches=batches.batches(visit.reading, PAGE_SIZE + 1, visit.skipped),
        decisions=batches.decisions(visit.reading, page, is_shared=False),
    )


SCREENS: dict[str, Callable[[Visit], Response]] = {
    "/": overview,
    "/quarantine": causes,
    "/quarantine/records": records,
    "/quarantine/records.csv": export,
    "/quarantine/fix": fix_form,
    "/late": late,
    "/key": key,
    "/files": files,
    "/history": history,
}
