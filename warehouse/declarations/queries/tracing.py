"""Rewrite a Query's SQL so that each row it returns says which record it came from.

That works where each row is made from one record of one source by joins, filters and expressions.
Such a Query can be run on some records alone. Any other is run whole.
"""

from collections.abc import Collection, Mapping

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope

from warehouse.declarations.queries.joins import Joins, join_on_equalities
from warehouse.declarations.queries.lineage import TRACED, JoinedSource, Lineage
from warehouse.declarations.queries.origins import (
    Origin,
    branches,
    conjuncts,
    is_among,
    is_shared,
    items_of,
    origin,
    parsed,
)
from warehouse.sql import Columns

_CANNOT_FAIL = """
    And Boolean Column Contains EQ Identifier ILike In Is Left Like Literal Lower NEQ Not Null Or
    Paren StartsWith Substring Trim Upper
"""


class _Untraceable(Exception):
    """The rows of this SQL cannot be traced to records."""


def trace(
    sql: str, sources: Mapping[str, Columns], outputs: list[str], as_of: Collection[int] = ()
) -> Lineage | None:
    """Trace the rows to the first of the sources, and in a union to each branch's.

    The joined sources in `as_of` have `__from` and `__to`, and are joined as of `__as_of`.
    """
    try:
        return _Tracer(parsed(sql, sources), sources).run(outputs, as_of)
    except (SqlglotError, _Untraceable):
        return None


def uses(sql: str, sources: Mapping[str, Columns], outputs: list[str]) -> list[JoinedSource]:
    """For SQL that cannot be traced: each use of a source, whether it is joined or not."""
    try:
        root = parsed(sql, sources)
        leading = {}
        for scope in root.traverse():
            first = scope.expression.args.get("from_")
            if first and first.alias_or_name in scope.selected_sources and not scope.is_subquery:
                join_on_equalities(scope.expression)  # type: ignore[arg-type]
                leading[scope] = first.alias_or_name
        joins, found = Joins(root, sources, leading), []
        for scope, table in joins.uses:
            use = JoinedSource(joins.named[table.name])
            found.append(use if is_among(table, joins.supplying) else joins.describe(scope, table))
            found[-1].feeds = joins.feeds(table, outputs)
        return found
    except SqlglotError:
        return [JoinedSource(name, feeds=set(outputs)) for name in sources]


class _Tracer:
    def __init__(self, root: Scope, sources: Mapping[str, Columns]) -> None:
        self.root, self.sources = root, sources
        self.named = {name.lower(): name for name in sources}
        self.first = next(iter(sources))
        self.lineage = Lineage()
        self.followed: dict[Scope, str] = {}
        """The SELECTs that records pass through, each with the alias under which they enter."""

    def run(self, outputs: list[str], as_of: Collection[int]) -> Lineage:
        tree, lineage = self.root.expression, self.lineage
        if tree.find(exp.Pivot, exp.Columns) or any(w.recursive for w in tree.find_all(exp.With)):
            raise _Untraceable
        self._follow(self.root)
        if self.first not in lineage.suppliers:
            raise _Untraceable
        joins = Joins(self.root, self.sources, self.followed)
        lineage.passed_on = self._passed_on(joins, outputs)
        lineage.conditions = self._conditions(joins)
        for scope, table in joins.joined:
            lineage.lookups.append(joins.describe(scope, table))
            lineage.lookups[-1].feeds = joins.feeds(table, outputs)
        for number in as_of:
            joins.join_as_of(*joins.joined[number])
        for table in joins.supplying:
            _rename(table, f"__records_{self.named[table.name]}")
        for number, (_, table) in enumerate(joins.joined):
            _rename(table, f"__lookup_{number}")
        lineage.sql = tree.sql("duckdb")
        self._add_probes(tree)
        return lineage

    def _follow(self, scope: Scope) -> None:
        """Make this scope pass the record's identity on, from the table that supplies it."""
        select, lineage = scope.expression, self.lineage
        if select.args.get("limit") or select.args.get("offset") or is_shared(scope):
            raise _Untraceable
        lineage.is_distinct |= bool(select.args.get("distinct"))
        if isinstance(select, exp.Union) and not select.args.get("by_name"):
            for side in scope.set_operation_scopes:
                self._follow(side)
            return
        if not isinstance(select, exp.Select) or not scope.selected_sources or select.is_star:
            raise _Untraceable
        distinct = select.args.get("distinct")
        is_ranked = distinct and distinct.args.get("on")
        if is_ranked or select.args.get("group") or scope.find(exp.AggFunc, exp.Window):
            raise _Untraceable
        lineage.expands |= bool(select.find(exp.Unnest, exp.Explode))
        lineage.has_joins |= bool(select.args.get("joins"))
        join_on_equalities(select)
        lineage.filters |= bool(select.args.get("where"))
        selected = {alias: source for alias, (_, source) in scope.selected_sources.items()}
        leading = select.args["from_"].alias_or_name
        holding = [alias for alias, source in selected.items() if self._holds_first(source)]
        alias = leading if leading in holding or not holding else holding[0]
        joins = select.args.get("joins") or []
        if select.find(exp.GenerateSeries) or not all(_keeps_records(j, alias) for j in joins):
            raise _Untraceable
        self.followed[scope] = alias
        lineage.supplier_leads &= alias == leading
        supplier = selected.get(alias)
        branch: exp.Expr = exp.column("__branch", alias, quoted=True)
        if isinstance(supplier, Scope):
            self._follow(supplier)
        elif supplier and (name := self.named.get(supplier.name)):
            lineage.suppliers = list(dict.fromkeys([*lineage.suppliers, name]))
            branch = exp.Literal.number(lineage.branches)
            lineage.branches += 1
        else:
            raise _Untraceable
        traced = [exp.column(name, alias, quoted=True) for name in TRACED]
        select.select(*traced, exp.alias_(branch, "__branch", quoted=True), copy=False)

    def _holds_first(self, source: exp.Table | Scope) -> bool:
        if isinstance(source, Scope):
            inner = [s for _, s in source.selected_sources.values()]
            return any(map(self._holds_first, [*source.set_operation_scopes, *inner]))
        return self.named.get(source.name) == self.first

    def _passed_on(self, joins: Joins, outputs: list[str]) -> dict[str, dict[str, str]]:
        found: dict[str, list[set[tuple[str, str]]]] = {name: [] for name in self.lineage.suppliers}
        for branch in branches(self.root):
            own: dict[str, set[tuple[str, str]]] = {}
            for output, item in zip(outputs, items_of(branch), strict=False):
                for table, column in _equal_origins(branch, item):
                    if is_among(table, joins.supplying):
                        pair = output, joins.declared(table, column)
                        own.setdefault(self.named[table.name], set()).add(pair)
                        break
            for name in own or found:
                found[name].append(own.get(name, set()))
        return {name: dict(set.intersection(*each)) if each else {} for name, each in found.items()}

    def _conditions(self, joins: Joins) -> dict[str, str]:
        """The terms of WHERE that ask only about a record's own values, and cannot fail."""
        found: dict[str, list[exp.Expr | None]] = {name: [] for name in self.lineage.suppliers}
        for table in joins.supplying:
            terms = []
            for scope in self.followed:
                where = scope.expression.args.get("where")
                for term in conjuncts(where.this.copy() if where else None):
                    origins = [(c, origin(scope, c)) for c in term.find_all(exp.Column)]
                    own = [(c, one[1]) for c, one in origins if one and one[0] is table]
                    is_safe = all(type(n).__name__ in _CANNOT_FAIL.split() for n in term.walk())
                    if is_safe and own and len(own) == len(origins):
                        for column, name in own:
                            column.set("this", exp.to_identifier(name, quoted=True))
                            column.set("table", exp.to_identifier("r"))
                        terms.append(term)
                        if self.lineage.branches == 1 and _is_constant(term):
                            self.lineage.constants[joins.declared(table, name)] = term.sql("duckdb")
            found[self.named[table.name]].append(exp.and_(*terms) if terms else None)
        return {name: exp.or_(*each).sql("duckdb") for name, each in found.items() if all(each)}

    def _add_probes(self, tree: exp.Expr) -> None:
        dropping = [
            (join, alias)
            for scope, alias in self.followed.items()
            for join in scope.expression.args.get("joins") or []
            if join.args.get("on") and not join.side and join.kind in ("", "INNER")
        ]
        if not dropping:
            return
        for scope, alias in self.followed.items():
            where, others = scope.expression.args.get("where"), set(scope.selected_sources)
            own = [
                term
                for term in conjuncts(where.this if where else None)
                if not any(c.table in others - {alias} for c in term.find_all(exp.Column))
            ]
            scope.expression.set("where", exp.Where(this=exp.and_(*own)) if own else None)
        self.lineage.joined = tree.sql("duckdb")
        for join, alias in dropping:
            join.set("kind", None)
            join.set("side", "RIGHT" if join.alias_or_name == alias else "LEFT")
        self.lineage.eligible = tree.sql("duckdb")


def _keeps_records(join: exp.Join, alias: str) -> bool:
    """Whether each row of the join is made from one record, and depends on no other record."""
    is_own = join.alias_or_name == alias
    if is_own and (join.method or join.kind in ("SEMI", "ANTI")):
        return False
    if isinstance(join.this, exp.Table) and not join.args.get("on"):
        return False  # A cross join may make more rows of one record than can be numbered.
    return join.side not in ("FULL", "LEFT" if is_own else "RIGHT") and join.method != "POSITIONAL"


def _is_constant(term: exp.Expr) -> bool:
    sides = {type(side) for side in term.iter_expressions()}
    return isinstance(term, exp.EQ) and sides == {exp.Column, exp.Literal}


def _equal_origins(scope: Scope, item: exp.Expr) -> list[Origin]:
    """The source's column that this is, and those that an inner join makes equal to it."""
    values = [item.unalias()]
    for join in scope.expression.args.get("joins") or []:
        for term in conjuncts(None if join.side or join.kind == "ANTI" else join.args.get("on")):
            if isinstance(term, exp.EQ) and values[0] in (term.left, term.right):
                values += [term.left, term.right]
    return [found for value in values if (found := origin(scope, value))]


def _rename(table: exp.Table, name: str) -> None:
    table.set("this", exp.to_identifier(name, quoted=True))
    table.set("db", None)
