"""Each check in plain words: what it asks, and what a failure does.

Dagster shows a description as Markdown in some places, and as one line of text in others. So each
item of a list is a whole sentence.
"""

import re

from warehouse.declarations import rules
from warehouse.declarations.marts import Audit, Mart
from warehouse.declarations.queries.query import Query
from warehouse.declarations.reference import Reference
from warehouse.declarations.source import Source
from warehouse.declarations.table import Table
from warehouse.quality.screens import Screen

_BLOCKS = "blocks the batch"
_EFFECTS = {
    "note": "is noted in error_events, and is loaded",
    "flag": "is loaded, and flagged in dim_audit",
    "reject": "goes to quarantine",
    "halt": _BLOCKS,
    "suspend": "waits in suspense until the member arrives",
    "placeholder": "gets a placeholder member, which is filled in when the real one arrives",
    "unknown": "points at the unknown member",
    "not_applicable": "points at the not-applicable member",
    "zero_or_blank": "is looked up as zero or blank",
    "first": "is passed over, unless it is the first",
    "last": "is passed over, unless it is the last",
}
_BY_KIND = {
    "structure": "Each file can be read whole, has the declared columns, and keeps within its "
    f"error limit. A file that fails {_BLOCKS}.",
    "deletions": "The batch deletes at most half of the table's rows. A larger deletion "
    f"{_BLOCKS}, unless the load is accepted.",
    "constraint": "Keys are unique, every foreign key has its member, versions adjoin, and every "
    f"record that was read is accounted for. A failure {_BLOCKS}.",
    "query": "The Query runs, and its joins neither drop nor multiply records. A record that an "
    f"inner join drops waits in suspense. Any other failure {_BLOCKS}.",
}


def verbatim(text: str) -> str:
    """In Markdown, indented text stays text."""
    return "\n".join(f"    {line}" for line in text.strip().splitlines())


def code(*names: object) -> str:
    """A user's names, in spans that Markdown leaves as they are."""
    texts = [" ".join(str(name).split()) for name in names]
    fence = "`" * max((len(run) + 1 for run in re.findall("`+", "".join(texts))), default=1)
    padding = " " * (fence != "`")
    return ", ".join(f"{fence}{padding}{text}{padding}{fence}" for text in texts)


def describe_check(screen: Screen, owner: Source | Query | Table | Mart | Audit) -> str:
    if isinstance(owner, Audit):
        effect = f"{_BLOCKS}, unless the load is accepted"
        effect = effect if owner.action == "halt" else "is recorded, and the batch is published"
        return (
            f"This query returns no row. A row that it returns {effect}.\n\n{verbatim(owner.sql)}"
        )
    if isinstance(owner, Mart):
        return f"The SQL of {code(owner.table)} runs on the staged star. A failure {_BLOCKS}."
    if screen.kind in _BY_KIND:
        return _BY_KIND[screen.kind]
    if isinstance(owner, Source) and screen.kind == "schema":
        return _schema(owner)
    if not isinstance(owner, Table):
        return verbatim(screen.definition)
    if rule := owner.named_rules.get(screen.check):
        return _rule(rule)
    if reference := next((one for one in owner.references if one.check == screen.check), None):
        return _reference(reference)
    return _duplicates(owner) if screen.kind == "duplicates" else verbatim(screen.definition)


def _schema(source: Source) -> str:
    lines = [f"Each record fits the schema. One that fails {_EFFECTS['reject']}.\n"]
    for name, column in source.schema.columns.items():
        traits = ["may be empty" if source.is_nullable(name) else "is required"]
        traits += ["is unique"] * column.unique
        traits += ["is not in the future"] * (name in source.not_future)
        traits += [f"passes {code(check.error or check.name)}" for check in column.checks]
        lines.append(f"- {code(name)} ({source.columns[name]}) {' and '.join(traits)}.")
    lines += [f"- The file passes {code(one.error or one.name)}." for one in source.schema.checks]
    lines += [
        f"- A record that fails on {code(name)} {_EFFECTS[action]}."
        for name, action in source.on_error.items()
    ]
    return "\n".join(lines)


def _duplicates(table: Table) -> str:
    unique = "A unique column holds each value once, across loads."
    if not table.key:
        return f"The table has no key. {unique} A record that fails {_EFFECTS['reject']}."
    return (
        f"Each record has its {code(*table.key, *table.order_columns)}, and no other record of its "
        f"file has the same. {unique} A record that shares its key {_EFFECTS[table.duplicates]}."
    )


def _reference(reference: Reference) -> str:
    return (
        f"Each record names a member of {code(reference.dimension.table)}"
        f"{' in ' + code(*reference.column) if reference.column else ''}. "
        f"A record whose member is missing {_EFFECTS[reference.not_found]}. "
        f"A record that names none {_EFFECTS[reference.null]}."
    )


def _rule(rule: rules.Rule) -> str:
    if not isinstance(rule, rules.VolumeRule):
        asks = "No record stands twice in a file"
        if isinstance(rule, rules.NotFuture):
            asks = f"No {code(*rule.columns) or 'date or timestamp'} is in the future"
        return f"{asks}. A record that fails {_EFFECTS[rule.action]}."
    figure = f"sum of {code(rule.measure)}" if rule.measure else "count of rows"
    asks = "Every day has a row"
    if isinstance(rule, rules.NullShare):
        empty = "empty or zero" if rule.zeros else "empty"
        asks = f"{code(rule.column)} is {empty} in under {rule.below * 100:g}% of a day's rows"
    elif isinstance(rule, rules.SumJump):
        asks = f"A day's {figure} is within {rule.within * 100:g}% of the day before"
    elif isinstance(rule, rules.CountNearAverage | rules.SumNearAverage):
        usual = "the median of the same weekday in the four weeks before"
        usual = usual if rule.baseline == "weekday" else "the mean of the seven days before"
        asks = f"A day's {figure} is within {rule.within * 100:g}% of {usual}"
    days = ", ".join(rules.WEEKDAYS[int(day)].title() for day in rule.days)
    effects = {
        "note": "is noted in error_events",
        "flag": "is loaded, and its rows are flagged in dim_audit",
        "halt": f"{_BLOCKS}, unless the load is accepted",
    }
    return f"{asks}{f' ({days})' * (len(rule.days) < 7)}. A day that fails {effects[rule.action]}."
