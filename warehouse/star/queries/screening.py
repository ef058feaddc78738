"""Screen a Query's rows by its schema, with the code that screens a source's files."""

from dataclasses import dataclass, field

import polars as pl

from warehouse import sql
from warehouse.declarations.columns import stored_dtype
from warehouse.declarations.queries.query import Query
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation
from warehouse.records import LOGGED
from warehouse.screening.screen import screen
from warehouse.sources.chunks import LINE
from warehouse.sources.delivery import Delivery
from warehouse.star.queries.failures import QueryHalts
from warehouse.star.target import Target

_DETAILS = ["column_name", "reason", "value", "action", "message"]


@dataclass(frozen=True)
class Screened:
    rows: Relation
    """With the schema's types, `_severity`, and for a rejected row `__text` and `__reason`.

    If there are faults, each row has its number `__row`.
    """
    faults: Relation = field(default_factory=Relation)

    def failures(self, target: Target, rows: Relation) -> Relation:
        """The faults of some of the rows, once those have their `_record`."""
        if not self.faults or not rows:
            return Relation()
        name = f"{sql.literal(f'{target.source.name}.')} || f.screen AS screen"
        joined = f"""(
            SELECT DISTINCT {target.naming("r")}, {name}, {sql.names(_DETAILS, "f")}
            FROM {self.faults} AS f JOIN {rows} AS r ON r.__row = {sql.line_of("f")}
        )"""
        return Relation(joined, self.faults.count)


def screened(changes: Changes, query: Query, rows: Relation, others: list[str]) -> Screened:
    """`rows` have the columns that the SQL returns, `_severity` and some `others`."""
    listed = {column: f"r.{sql.quote(column)}" for column in [*query.columns, "_severity", *others]}
    listed |= sql.nulls({"__text": "VARCHAR", "__reason": "VARCHAR"})
    if not (source := query.screens) or not rows:
        return Screened(rows.select(sql.selecting(listed)))
    order = sql.names([*others, *query.columns], "r")
    rows = changes.materialize(
        "rows", rows.select(f"r.*, row_number() OVER (ORDER BY {order}) AS __row")
    )
    work = Delivery(0, query.name, changes.new_folder("derived") / "rows.parquet")
    values = f"SELECT __row, {sql.names(source.columns)} FROM {rows} ORDER BY __row"
    frame = changes.session.frame(values, [LINE, *source.columns])
    frame = frame.cast({c: stored_dtype(query.returned[c]) for c in source.columns})
    frame.with_columns(pl.col(pl.Datetime).dt.replace_time_zone("UTC")).write_parquet(work.path)
    found = screen(source, [work], changes.new_folder("screened"), changes.timezone, changes.now)
    for fault in found.file_faults:
        if fault.action == "halt":
            message = fault.message.replace("The file", "Its result")
            raise QueryHalts(fault.reason, message, check="schema")
    typed = changes.stage("typed", found.records, source.columns | LOGGED, rows.count)
    listed |= {column: f"s.{sql.quote(column)}" for column in [*source.columns, "__reason"]}
    listed |= {
        "_severity": "greatest(r._severity, s._severity)",
        "__text": f"CASE WHEN s.__reason IS NOT NULL THEN {sql.as_json(query.columns, 'r')} END",
        "__row": "r.__row",
    }
    joined = f"{rows} AS r JOIN {typed} AS s ON {sql.line_of('s')} = r.__row"
    columns = {"_record": "BIGINT"} | dict.fromkeys(["screen", *_DETAILS], "VARCHAR")
    return Screened(
        changes.scratch("screened", f"SELECT {sql.selecting(listed)} FROM {joined}"),
        changes.stage("faults", found.faults, columns, rows.count),
    )
