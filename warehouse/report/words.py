"""Say reasons, rules, amounts and times in words that need no knowledge of the code."""

import re
from datetime import datetime, timedelta

from warehouse.report.charts import JudgedDay

_REASONS = {
    "WrongType": "{column} cannot be read",
    "Missing": "{column} is empty",
    "Invalid": "{column} is not allowed",
    "FutureTimestamp": "{column} is in the future",
    "AmbiguousTime": "{column} is in an hour that came twice",
    "KeyDuplicate": "{column} is repeated",
    "KeyNotFound": "{column} matches no member",
    "NullKeyNotAllowed": "{column} is empty",
    "NullKeyConvertedToUnknown": "{column} is empty, so the member is unknown",
    "Malformed": "The text is not a well-formed record",
    "ErrorLimit": "Too many of a file's records are rejected",
    "SchemaDrift": "A file's columns are not those expected",
    "DuplicateFile": "A file is a copy of an earlier one",
    "FilesOverlap": "A file repeats records of another",
    "FileChanged": "A file changed while it was read",
    "FileRewritten": "A published file has been rewritten",
    "OrderUnknown": "It is not clear which file is the later",
    "RecordsVanished": "A rewritten file lacks records that it had",
    "MassDeletion": "More than half of a table would be deleted",
    "WeightNotOne": "A group's weights do not add up to 1",
    "JoinMultiplied": "A join matches more than one record",
    "ControlTotal": "A file's records do not match its control totals",
    "ConnectionLost": "A database could not be reached",
    "CheckError": "A check could not run",
    "QueryFailed": "The query of {owner} could not run",
    "Redeclared": "The declarations have changed, and the star needs a rebuild",
    "ClockWentBack": "This machine's clock has gone back",
    "AuditFailed": "A row fails the audit “{check}”",
    "HasRows": "A day has no rows",
    "NullShare": "A day has too many empty values",
    "CountNearAverage": "A day has an unusual number of rows",
    "SumNearAverage": "A day has an unusual total",
    "SumJump": "A day's total jumps from the day before",
}
_RULES = {
    "HasRows": "Rows on every day",
    "NullShare": "Share of empty {}",
    "CountNearAverage": "Rows a day, against the usual",
    "SumNearAverage": "Total {} a day, against the usual",
    "SumJump": "Total {} a day, against the day before",
}
_CHECKS = {
    r"greater_than_or_equal_to\((.*?)\)": r"is below \1",
    r"less_than_or_equal_to\((.*?)\)": r"is above \1",
    r"greater_than\((.*?)\)": r"is not above \1",
    r"less_than\((.*?)\)": r"is not below \1",
    r"in_range\((.*?), (.*?)\)": r"is not between \1 and \2",
    r"isin\(\[(.*)\]\)": r"is not one of \1",
    r"notin\(\[(.*)\]\)": r"must not be one of \1",
    r"str_matches\((.*)\)": r"does not have the form \1",
}
EFFECTS = {
    "reject": "Rejected",
    "suspend": "Held back",
    "halt": "Accepted",
    "flag": "Flagged",
    "note": "Noted",
}
"""What each action means for a record of a published batch, from the worst down."""


def reason(code: str, column: str | None = None, screen: str = "") -> str:
    """`WrongType` in `billed` is "billed cannot be read"."""
    owner, _, check = screen.partition(".")
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", code).capitalize()
    if code not in _REASONS:
        return spaced + f" in {column}" * bool(column)
    return _REASONS[code].format(column=column or "A value", owner=owner, check=check)


def plain(message: str) -> str:
    """A failure's message, with Pandera's name for a built-in check put into words."""
    for check, said in _CHECKS.items():
        message = re.sub(rf"fails the check {check}\.$", f"{said}.", message)
    return message


def rule(definition: str) -> str:
    """A volume rule's title, from its definition in `quality.dim_screen`."""
    kind, column = definition.partition("(")[0], re.search("column=.(.*?).[,)]", definition)
    return _RULES[kind].format(column[1] if column else "") if kind in _RULES else kind


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.{4 if abs(value) < 10 else 2}f}".rstrip("0").rstrip(".")


def percent(share: float | None) -> str:
    """Some is never rounded to none, nor most to all."""
    if not share or share == 1:
        return f"{share or 0:.0%}"
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"


def age(since: datetime, now: datetime) -> str:
    hours = (now - since) // timedelta(hours=1)
    if hours < 1:
        return "under an hour"
    return count_of(hours, "hour") if hours < 48 else count_of(hours // 24, "day")


def against_band(judged: JudgedDay) -> str:
    value, low, high = map(figure, judged[2:])
    if judged.verdict == "not judged":
        return f"{value}, not judged" if value else "not judged"
    value = value or "the value of one row"
    if not (low or high):
        return f"{value}, against the value of one row"
    limits = f"{low} to {high}" if low and high else f"at least {low}" if low else f"below {high}"
    return f"{value}, expected {limits}"
