"""The screens, or data quality tests, that a star's declarations imply.

This file lists them: each is a row of `dim_screen` and a Dagster check. The files beside it hold
those that run in SQL. A source's Pandera schema is run by `warehouse.screening`.
"""

from dataclasses import dataclass

from warehouse.declarations.dimension import Dimension
from warehouse.declarations.marts import Audit, Mart
from warehouse.declarations.queries.query import Query
from warehouse.declarations.rules import VolumeRule
from warehouse.declarations.source import Source
from warehouse.declarations.star import Star
from warehouse.declarations.table import Table


@dataclass(frozen=True)
class Screen:
    owner: str
    check: str
    kind: str
    definition: str

    @property
    def name(self) -> str:
        return f"{self.owner}.{self.check}"


_OF_THE_WAREHOUSE = [
    Screen("warehouse", "clock", "structure", "The clock has not gone back since the last batch."),
    Screen("warehouse", "declarations", "structure", "New declarations alter no published row."),
    Screen("warehouse", "checks", "audit", "The project's own blocking Dagster checks pass."),
]


def constraint_check(table: Table) -> str:
    return "sound_history" if isinstance(table, Dimension) else "constraints"


def screens_of(declared: Source | Query | Table | Audit | Mart) -> list[Screen]:
    if isinstance(declared, Source):
        structure = "Each file can be read whole, has the declared columns, and keeps its limits."
        return [
            Screen(declared.name, "structure", "structure", structure),
            Screen(declared.name, "schema", "schema", _describe_schema(declared)),
        ]
    if isinstance(declared, Query):
        definition = f"Its joins neither drop nor multiply records: {declared.sql.strip()}"
        schema = screens_of(declared.screens)[1:] if declared.screens else []
        return [Screen(declared.name, "joins", "query", definition), *schema]
    if isinstance(declared, Audit):
        return [Screen("audit", declared.name, "audit", declared.sql.strip())]
    if isinstance(declared, Mart):
        return [Screen(declared.table, "builds", "mart", declared.sql.strip())]
    return [Screen(declared.table, *screen) for screen in _table_screens(declared)]


def all_screens(star: Star) -> list[Screen]:
    owners = (*star.sources, *star.queries, *star.tables, *star.marts, *star.audits)
    screens = [screen for owner in owners for screen in screens_of(owner)]  # type: ignore[arg-type]
    return screens + _OF_THE_WAREHOUSE


def _table_screens(table: Table) -> list[tuple[str, str, str]]:
    identity = ", ".join(filter(None, [*table.key, *table.order_columns])) or "no key"
    keys = f"({identity}) is present, and once in a file; duplicates={table.duplicates!r}"
    screens = [("duplicate_keys", "duplicates", f"{keys}. Unique columns hold across loads.")]
    for reference in table.references:
        how = f" by {', '.join(reference.by)}" * bool(reference.by)
        how += f" via {reference.via.role}" if reference.via else ""
        definition = (
            f"({', '.join(reference.reads)}) is a member of {reference.dimension.table}{how}; "
            f"not_found={reference.not_found!r}, null={reference.null!r}"
        )
        screens.append((reference.check, "reference", definition))
    screens += [
        (check, "volume rule" if isinstance(rule, VolumeRule) else "rule", rule.definition)
        for check, rule in table.named_rules.items()
    ]
    screens.append(("deletions", "deletions", "No batch deletes more than half of the rows."))
    constraints = "Keys are unique, foreign keys present, versions adjoining and counts balanced."
    return [*screens, (constraint_check(table), "constraint", constraints)]


def _describe_schema(source: Source) -> str:
    lines = []
    for name, column in source.schema.columns.items():
        traits = [source.columns[name], "nullable" if column.nullable else "required"]
        traits += ["unique"] * column.unique + ["not in the future"] * (name in source.not_future)
        traits += [str(check.error or check.name) for check in column.checks]
        lines.append(f"{name}: {', '.join(traits)}")
    lines += [f"check: {check.error or check.name}" for check in source.schema.checks]
    lines += [f"on error in {name}: {action}" for name, action in source.on_error.items()]
    return "\n".join(lines)
