"""Name the tables and roles, and move aside any column whose name the warehouse needs."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from warehouse.layout import TRAIL, VERSION
from warehouse.scaffold import names
from warehouse.scaffold.proposal import Proposal

_OURS = {"date": "calendar", "audit": "audit_record"}
"""The warehouse makes dim_date and dim_audit itself."""


def name_everything(tables: Sequence[Proposal]) -> None:
    taken = set(names.IN_MODULES)
    for table in tables:
        name = table.subject if table.is_dimension else table.source.removeprefix("fact_")
        name = names.table_name(name, table.source)
        table.name = names.free(_OURS.get(name, name) if table.is_dimension else name, taken)
        taken.add(table.name)
    added = {table: _name_roles(table) for table in tables}
    for table in tables:
        borrowers = [other for other in tables if other.header and other.header.target is table]
        reserved = added[table].union(*(added[other] for other in borrowers))
        sharing = [table, *borrowers, table.cut_from or table]
        present = {c.name for other in sharing for c in other.columns + other.borrowed}
        for column in table.columns:
            if column.name in reserved:
                column.note = f"The warehouse needs the name {column.name}. {column.note}".strip()
                column.name = names.free(f"source_{column.name}", reserved | present)
                present.add(column.name)


def _name_roles(table: Proposal) -> set[str]:
    """Returns the names of the columns that the warehouse adds to this table."""
    roles = {"audit", table.name if table.is_dimension else "date"}
    targets = [link.target for link in table.links]
    for at, link in enumerate(table.links):
        role = link.target.name
        if link.target is table or targets.count(link.target) > 1:
            role = names.table_name(names.stem(link.columns[0].name), role)
        table.links[at] = replace(link, role=names.free(role, roles))
        roles.add(table.links[at].role)
    for column in [] if table.is_dimension or not table.date else table.columns:
        if column.dtype == pl.Date and column is not table.date:
            role = names.table_name(re.sub("_(date|on|at)$|^date_", "", column.name), "other")
            role = names.free(role, {each.removesuffix("_date") for each in roles})
            table.dates[role] = column
            roles.add(f"{role}_date")
    return {*(f"{role}_key" for role in roles), *TRAIL, *(VERSION if table.is_dimension else ())}
