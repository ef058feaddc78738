"""Read from a Query's SQL how each source that it joins is tied to the others."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from warehouse.declarations.queries.lineage import JoinedSource
from warehouse.declarations.queries.origins import (
    conjuncts,
    is_among,
    is_shared,
    items_of,
    origin,
    tables_of_output,
)
from warehouse.sql import Columns


@dataclass(frozen=True)
class _Pick:
    """How each record picks rows of a table."""

    condition: exp.Expr
    scope: Scope
    """The SELECT that has the condition."""
    alias: str
    """The table's name there."""
    through: list[Scope]
    """The subqueries between that SELECT and the table, the innermost first."""


class Joins:
    """`followed` are the SELECTs that records pass through, each with the records' alias in it."""

    def __init__(
        self, root: Scope, sources: Mapping[str, Columns], followed: Mapping[Scope, str]
    ) -> None:
        self.root, self.sources, self.followed = root, sources, followed
        self.named = {name.lower(): name for name in sources}
        entering = [scope.selected_sources[alias][1] for scope, alias in followed.items()]
        self.uses = [
            (scope, table)
            for scope in root.traverse()
            for table in scope.tables
            if scope.sources.get(table.alias_or_name) is table and table.name in self.named
        ]
        self.supplying = [table for _, table in self.uses if is_among(table, entering)]
        self.joined = [use for use in self.uses if not is_among(use[1], self.supplying)]

    def declared(self, table: exp.Table, column: str) -> str:
        """A column's name as its source spells it."""
        names = self.sources[self.named[table.name]]
        return next((name for name in names if name.lower() == column.lower()), column)

    def feeds(self, table: exp.Table, outputs: list[str]) -> set[str]:
        """The outputs that are computed from this use of a source."""
        return {
            output
            for output, item in zip(outputs, items_of(self.root), strict=False)
            if is_among(table, tables_of_output(self.root, item.alias_or_name))
        }

    def describe(self, scope: Scope, table: exp.Table) -> JoinedSource:
        lookup, tables = JoinedSource(self.named[table.name]), [t for _, t in self.joined]
        ties: dict[int, tuple[exp.Table, list[tuple[str, str]]]] = {}
        for outer, condition in self._conditions(scope, table):
            for term in conjuncts(condition):
                sides = [origin(outer, side) for side in term.iter_expressions()]
                if not isinstance(term, exp.EQ) or not sides[0] or not sides[1]:
                    continue
                (own, ours), (other, theirs) = sorted(
                    filter(None, sides), key=lambda side: side[0] is not table
                )
                if own is table and other is not table and other.name in self.named:
                    pair = self.declared(table, ours), self.declared(other, theirs)
                    ties.setdefault(id(other), (other, []))[1].append(pair)
        for other, pairs in sorted(ties.values(), key=lambda t: is_among(t[0], tables))[:1]:
            lookup.columns, lookup.other_columns = map(tuple, zip(*pairs, strict=True))
            if is_among(other, self.supplying):
                lookup.supplier = self.named[other.name]
            else:
                lookup.parent = next(n for n, one in enumerate(tables) if one is other)
        if pick := self._pick(scope, table):
            picks = [_picked_column(pick, term) for term in conjuncts(pick.condition)]
            lookup.picked_by = tuple(self.declared(table, name) for name in picks if name)
            lookup.looked_up_by = lookup.picked_by if all(picks) and not pick.through else ()
            lookup.is_joined = pick.scope in self.followed
        return lookup

    def join_as_of(self, scope: Scope, table: exp.Table) -> None:
        """Join only the table's rows that hold, from `__from` to `__to`, at a record's time."""
        pick = self._pick(scope, table)
        assert pick
        for inner in pick.through:
            [alias] = inner.selected_sources
            assert isinstance(inner.expression, exp.Select)
            inner.expression.select(*_span(alias), copy=False)
        outer = pick.scope if pick.scope in self.followed else pick.scope.parent
        assert outer
        at = exp.column("__as_of", self.followed[outer], quoted=True)
        start, end = _span(pick.alias)
        pick.condition.replace(exp.and_(pick.condition.copy(), start <= at, at < end))

    def _conditions(self, scope: Scope, table: exp.Table) -> list[tuple[Scope, exp.Expr | None]]:
        """The conditions that every row of this table must meet to have any effect."""
        found = []
        if scope.is_subquery and (where := scope.expression.args.get("where")):
            found.append((scope, where.this))
        for outer in self.followed:
            for node, source in outer.selected_sources.values():
                is_inside = isinstance(source, Scope) and scope in source.traverse()
                if source is table or is_inside:
                    join = _join_of(node)
                    found.append((outer, join.args.get("on") if join else None))
        return found

    def _pick(self, scope: Scope, table: exp.Table) -> _Pick | None:
        node: exp.Expr = table
        alias, through = table.alias_or_name, []
        while scope not in self.followed and not scope.is_subquery and _is_row_by_row(scope):
            users = [
                (outer, name, use)
                for outer in self.root.traverse()
                for name, (use, source) in outer.selected_sources.items()
                if source is scope
            ]
            if len(users) != 1:
                return None
            through.append(scope)
            [(scope, alias, node)] = users
        condition = None
        if scope in self.followed:
            join = _join_of(node)
            if join and join.kind not in ("SEMI", "ANTI") and not join.method:
                condition = join.args.get("on")
        elif scope.is_subquery and scope.parent in self.followed and _is_row_by_row(scope):
            brackets, where = scope.expression.parent, scope.expression.args.get("where")
            is_list = brackets and isinstance(brackets.parent, exp.In | exp.Any | exp.All)
            if where and isinstance(brackets, exp.Subquery) and not is_list:
                condition = where.this
        return _Pick(condition, scope, alias, through) if condition else None


def join_on_equalities(select: exp.Select) -> None:
    """Read `FROM a, b WHERE a.x = b.x` as the join that it is."""
    seen = {select.args["from_"].alias_or_name}
    for join in select.args.get("joins") or []:
        seen.add(join.alias_or_name)
        where = select.args.get("where")
        if join.args.get("on") or not where or not isinstance(join.this, exp.Table):
            continue
        terms = conjuncts(where.this)
        joining = [
            term
            for term in terms
            if isinstance(term, exp.EQ)
            and len(tables := {getattr(side, "table", None) for side in term.iter_expressions()})
            == 2
            and join.alias_or_name in tables
            and tables <= seen
        ]
        if joining:
            rest = [term for term in terms if term not in joining]
            join.set("kind", None)
            join.set("on", exp.and_(*joining))
            select.set("where", exp.Where(this=exp.and_(*rest)) if rest else None)


def _span(alias: str) -> list[exp.Column]:
    return [exp.column(name, alias, quoted=True) for name in ("__from", "__to")]


def _is_row_by_row(scope: Scope) -> bool:
    """Whether it only filters one table, and computes columns of each row."""
    clauses = {name for name, given in scope.expression.args.items() if given}
    functions = scope.find_all(exp.AggFunc, exp.Window, exp.Explode, exp.Anonymous)
    return (
        clauses - {"where", "with_"} == {"expressions", "from_"}
        and all(function.name.lower() == "timezone" for function in functions)
        and not is_shared(scope)
    )


def _join_of(node: exp.Expr) -> exp.Join | None:
    """The join whose condition limits the rows of this item of a FROM clause."""
    clause = node.find_ancestor(exp.Join, exp.From)
    if isinstance(clause, exp.From) and clause.parent:
        first = next(iter(clause.parent.args.get("joins") or []), None)
        return first if first and first.side != "LEFT" and first.kind != "ANTI" else None
    return clause if isinstance(clause, exp.Join) and clause.side != "RIGHT" else None


def _picked_column(pick: _Pick, term: exp.Expr) -> str:
    """The table's column, if this term equates it with something that is not the table's."""
    sides = term.iter_expressions()
    own = [s for s in sides if any(c.table == pick.alias for c in s.find_all(exp.Column))]
    found = origin(pick.scope, own[0]) if isinstance(term, exp.EQ) and len(own) == 1 else None
    return found[1] if found else ""
