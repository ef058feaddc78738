"""The rows that a rebuild would remove, each with the cause."""

from collections.abc import Mapping
from typing import Any

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.queries.query import Query
from warehouse.declarations.table import Table
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation
from warehouse.quality.outcome import Difference
from warehouse.quality.waiting import QUARANTINE, SUSPENSE
from warehouse.star.target import Target

UNDECLARED = "the table is no longer declared"


def by_cause(
    changes: Changes, table: Table, shape: Mapping[str, Any], rows: Relation
) -> dict[str, list[str]]:
    """`rows` are as they were published, under this `shape`."""
    target, record = Target.of(table), "r._record"
    sources = [table.source.name, *(source.name for source in table.source.sources)]
    tests = {f"d.source NOT IN ({sql.literals(sources)})": "its source no longer feeds the table"}
    for waiting, cause in ((QUARANTINE, "is now rejected"), (SUSPENSE, "now waits in suspense")):
        records = f"(SELECT _record FROM {waiting})"
        is_waiting = f"({record} IN {records} OR {sql.origin_of('r')} IN {records})"
        tests[is_waiting] = f"its record {cause}"
    if isinstance(table, Dimension):
        tests["r.is_placeholder"] = "no row points at this placeholder any more"
    if table.key and set(table.key) <= set(shape["columns"]):
        keys = f"SELECT {sql.as_text(table.key, 'n')} FROM {target.presented} AS n"
        is_version = isinstance(table, Dimension) and list(table.key) == shape["key"]
        tests[f"{sql.as_text(table.key, 'r')} IN ({keys})"] = (
            "this version is merged with another" if is_version else "another row now has its key"
        )
    if isinstance(table.source, Query):
        returned = f"SELECT _record FROM {target.result} WHERE __outcome IS NULL"
        tests[f"{record} NOT IN ({returned})"] = "the Query no longer returns it"
    cases = " ".join(f"WHEN {test} THEN {sql.literal(cause)}" for test, cause in tests.items())
    cause = f"CASE {cases} ELSE 'its record has been deleted, replaced or withdrawn' END"
    return listed(changes, rows, shape["key"], cause)


def listed(changes: Changes, rows: Relation, key: list[str], cause: str) -> dict[str, list[str]]:
    """Each row's key, or else its file and line, under the value of the expression `cause`."""
    place = f"d.source || '/' || d.source_file || ' line ' || CAST({sql.line_of('r')} AS VARCHAR)"
    name = f"coalesce('''' || {sql.as_text(key, 'r')} || '''', {place}, 'a row')"
    query = f"""
        SELECT {cause} AS cause, {name} AS name FROM {rows} AS r
        LEFT JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of("r")}
    """
    frame = changes.session.frame(query, ["cause", "name"]).sort("cause", "name")
    return dict(frame.group_by("cause", maintain_order=True).agg("name").rows())


def refusal(differences: Mapping[str, Difference]) -> str:
    """Every row first and the counts last, so that a terminal is left showing the counts."""
    lost = [(table, *one) for table, found in differences.items() for one in found.lost.items()]
    lines = ["A rebuild would remove rows."]
    for table, cause, names in lost:
        lines += [f"{table}, because {cause}:", "  " + "\n  ".join(names)]
    lines.append("In all:")
    lines += [f"  - {table}: {len(names):,} removed, as {cause}" for table, cause, names in lost]
    return "\n".join([*lines, "Nothing was changed. To rebuild all the same, add --yes."])
