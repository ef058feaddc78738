"""The directives of a `date_format`, and the text that each one stands for."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

DIRECTIVES = {
    "%Y": "[0-9]{4}",
    "%y": "[0-9]{2}",
    "%m": "[0-9]{1,2}",
    "%b": "[A-Za-z]{3}",
    "%B": "[A-Za-z]{3,9}",
    "%d": "[0-9]{1,2}",
    "%j": "[0-9]{1,3}",
    "%a": "[A-Za-z]{3}",
    "%A": "[A-Za-z]{6,9}",
    "%H": "[0-9]{1,2}",
    "%I": "[0-9]{1,2}",
    "%M": "[0-9]{2}",
    "%S": "[0-9]{2}",
    "%.f": r"(?:\.[0-9]+)?",
    "%.3f": r"\.[0-9]{3}",
    "%.6f": r"\.[0-9]{6}",
    "%p": "[AaPp][Mm]",
}

DOTTED = "%d.%m.%Y"
"""The one format with the year last that needs no setting."""

EXCEL = "excel"
"""The `date_format` of a spreadsheet's count of days."""

EPOCHS = {"epoch_s": 1_000_000, "epoch_ms": 1_000, "epoch_us": 1}
"""Each `date_format` of Unix time, and the microseconds in its unit."""

COUNTS = (EXCEL, *EPOCHS)

_SYNONYMS = {
    "%F": "%Y-%m-%d",
    "%T": "%H:%M:%S",
    "%-": "%",
    ".%f": "%.f",
    "%:z": "%z",
}
_CLOCK = {"%H", "%I", "%M", "%S", "%.f", "%.3f", "%.6f"}
_TOKEN = re.compile(r"%\.[36]?f|%.?|.", re.DOTALL)


def normal(form: str) -> str:
    """The format in the directives above. An offset may follow any time, so a last `%z` goes."""
    for synonym, meaning in _SYNONYMS.items():
        form = form.replace(synonym, meaning)
    return re.sub(r"(?:%z|Z)$", "", form).strip()


def day_part(form: str) -> str:
    """The format without its time of day."""
    return re.sub("[ T,_-]*%[HI].*", "", normal(form))


def is_compact(form: str) -> bool:
    """Whether two fields of digits touch, so that every field must have its full width."""
    return bool(re.search("%[YymdjHI]%[YymdjHIM]", form))


def pattern(form: str, narrower: Mapping[str, str] | None = None) -> str:
    """A regular expression, for Python and Polars alike, of the text that a format describes."""
    directives = {**DIRECTIVES, **(narrower or {})}
    parts = [directives.get(token) or re.escape(token) for token in _TOKEN.findall(form)]
    if is_compact(form):
        return "".join(parts).replace("{1,", "{").replace("0?", "0")
    return "".join(parts)


def format_fault(form: str, *, time_of_day: bool = False) -> str | None:
    """Why values cannot be read in this format, if they cannot."""
    if form in COUNTS and not time_of_day:
        return None
    used = {token for token in _TOKEN.findall(normal(form)) if token.startswith("%")}
    if unknown := used - DIRECTIVES.keys():
        return f"has {min(unknown)}; the directives are {' '.join(DIRECTIVES)} and a final %z"
    if ("%I" in used) != ("%p" in used):
        return "needs %I and %p together"
    if (time_of_day or used & _CLOCK) and not (used & {"%H", "%I"} and "%M" in used):
        return "needs both hours and minutes, as in '%H:%M' (the month is %m)"
    if not time_of_day and not (used & {"%Y", "%y"} and used & {"%m", "%b", "%B", "%j"}):
        return f"needs a year and a month, as in '%d/%m/%Y', or must be one of {', '.join(COUNTS)}"
    return None


def is_path_format(form: str) -> bool:
    """Whether this can say where the date is in a path, as `Source(order=)` does."""
    directives = set(re.findall("%.?", form))
    return bool(directives & {"%Y", "%y"}) and directives <= DIRECTIVES.keys()


def date_in(path: str, form: str) -> datetime | None:
    """The last date of this form in a path."""
    pattern = "".join(DIRECTIVES.get(part) or re.escape(part) for part in re.split("(%.)", form))
    for text in reversed(re.findall(f"(?<![0-9])(?=({pattern})(?![0-9]))", path)):
        with suppress(ValueError):
            return datetime.strptime(text, form)
    return None
