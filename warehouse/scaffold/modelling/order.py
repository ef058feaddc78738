"""Find which file is the later, where several hold records of one key."""

from itertools import pairwise

from warehouse.declarations.sources.date_formats import date_in, is_path_format
from warehouse.log.deliveries.paths import PathRules
from warehouse.scaffold.profiling.sources import landed_names
from warehouse.scaffold.proposal import Hints, Proposal

_FORMS = [mark.join([*day, "%Y"]) for mark in "-_." for day in (["%d", "%m"], ["%m", "%d"])]
_FORMS += [mark.join([*day, "%b", "%Y"]) for mark in "-_" for day in (["%d"], [])]


def find_order(table: Proposal, hints: Hints) -> None:
    if len(table.key) != 1 or table.key[0].distinct == table.rows or table.changed_at:
        return
    names = list(landed_names(table)) if table.files[1:] else []
    if all(PathRules().can_order(*pair) for pair in pairwise(names)):
        return
    given = [form for form in hints.date_formats if is_path_format(form)]
    for choices in (given, _FORMS):
        forms = [form for form in choices if all(date_in(name, form) for name in names)]
        # `01-Mar-2025` fits a form without the day too, which says nothing against the longer one.
        forms = [f for f in forms if not any(f != other and f in other for other in forms)]
        if len(forms) == 1:
            table.order = forms[0]
            table.notes.append(f"The date in a file's name, {forms[0]}, says which is the later.")
            return
    options = " or ".join(f"order={form!r}" for form in forms or ["name", "arrival"])
    table.notes.append(
        f"Several files have the same {table.key[0].name}, and their names do not say which is "
        f"the later. If they disagree, a load is blocked until the source has {options}."
    )
