"""One run of a traced Query for one table: what it reads, and its SQL over some of that."""

from collections.abc import Mapping

from warehouse import sql
from warehouse.declarations.queries.lineage import TRACED
from warehouse.declarations.queries.plans import Plan
from warehouse.declarations.queries.query import Query
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation
from warehouse.star.queries.inputs import Input
from warehouse.star.target import Target

Relations = Mapping[str, Relation]
"""The rows that stand for each `__records_<source>` and `__lookup_<n>` of the traced SQL."""

NO_TIME = "CAST(NULL AS TIMESTAMP)"


class Run:
    def __init__(
        self, changes: Changes, target: Target, plan: Plan, inputs: Mapping[str, Input]
    ) -> None:
        assert plan.lineage and isinstance(target.source, Query)
        self.changes, self.target, self.plan, self.inputs = changes, target, plan, inputs
        self.query, self.lineage = target.source, plan.lineage

    def select(self, text: str, relations: Relations) -> str:
        """Traced SQL over these relations, with the declared names for its columns."""
        marks = TRACED | {"__from": "TIMESTAMP", "__to": "TIMESTAMP"}
        sources = {f"__records_{name}": name for name in self.plan.supplies}
        sources |= {f"__lookup_{n}": one.source for n, one in enumerate(self.lineage.lookups)}
        named = {}
        for name, source in sources.items():
            rows = relations[name] or sql.values(self.inputs[source].source.columns | marks, [])
            named[sql.quote(name)] = f"SELECT * FROM {rows} AS r"
        columns = sql.names([*self.query.columns, *TRACED, "__branch"])
        return f"({sql.steps(named, f'SELECT * FROM ({text}) AS q ({columns})')})"

    def rows(self, relations: Relations) -> Relation:
        """What the Query returns, with the columns of `TRACED` and `__branch`."""
        names = sql.names(self.query.returned)
        typed = {c: f"CAST({sql.quote(c)} AS {kind})" for c, kind in self.query.returned.items()}
        rows = f"""
            SELECT {sql.selecting(typed)}, _record, _severity, __as_of, __branch
            FROM {self.select(self.lineage.sql, relations)} AS q
        """
        if self.lineage.is_distinct:
            rows = f"""
                SELECT {names}, min(_record) AS _record, max(_severity) AS _severity,
                       {NO_TIME} AS __as_of, min_by(__branch, _record) AS __branch
                FROM ({rows}) AS q GROUP BY {names}, {sql.delivery_of("q")}
            """
        return self.changes.scratch("made", rows)

    def is_marked_deleted(self, supplier: str) -> str | None:
        """The table's own `deleted_when`, as a condition on a supplier's record."""
        grain = self.target.grain.in_source(self.lineage.passed_on[supplier])
        return grain.is_marked_deleted() if grain and grain.deleted_when else None
