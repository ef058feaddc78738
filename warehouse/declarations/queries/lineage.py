"""Rewrite a Query's SQL so that each row it returns says which record it came from.

That works where each row is made from one record of one source, its *supplier*, by joins, filters
and expressions. Such a Query can be run on some records alone. Any other is run whole.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, build_scope

from warehouse.declarations.queries.origins import (
    branches,
    conjuncts,
    is_shared,
    items_of,
    origin,
    tables_of_output,
)
from warehouse.sql import Columns

TRACED = ("_record", "_severity", "__as_of")


class Untraceable(Exception):
    """The rows of this SQL cannot be traced to records."""


@dataclass
class JoinedSource:
    """One use of a source that the records are joined to, or that a subquery reads."""

    source: str
    columns: tuple[str, ...] = ()
    """Its side of the equalities that tie its rows to a `supplier`, or to a `parent`."""
    supplier: str | None = None
    parent: int | None = None
    """Another joined source, by its number."""
    other_columns: tuple[str, ...] = ()
    looked_up_by: tuple[str, ...] = ()
    """If one row of it is wanted for each record: the columns that pick that row."""
    feeds: set[str] = field(default_factory=set)
    """The Query's columns that are computed from it."""


@dataclass
class Lineage:
    """The rewritten SQL reads `__records_<source>` and `__lookup_<n>`, which the loader defines.

    After the user's columns it returns those of `TRACED`, and the union's `__branch`.
    """

    sql: str = ""
    joined: str | None = None
    """If a join can drop a record: the SQL, less the conditions of WHERE on joined rows."""
    eligible: str | None = None
    """The same, with every join made a LEFT JOIN."""
    suppliers: list[str] = field(default_factory=list)
    lookups: list[JoinedSource] = field(default_factory=list)
    passed_on: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each supplier, the Query's columns that are its own unchanged, with their names there."""
    branches: int = 0
    filters: bool = False
    has_joins: bool = False
    expands: bool = False
    is_distinct: bool = False


def trace(
    sql: str, sources: Mapping[str, Columns], outputs: list[str], as_of: Collection[int] = ()
) -> Lineage | None:
    """The joined sources in `as_of` have `__from` and `__to`, and are joined as of `__as_of`."""
    try:
        tree = qualify(
            parse_one(sql, dialect="duckdb"),
            schema={name: dict(columns) for name, columns in sources.items()},
            dialect="duckdb",
            validate_qualify_columns=False,
        )
        return _Tracer(sources, outputs, as_of).run(tree)
    except (SqlglotError, Untraceable):
        return None


class _Tracer:
    def __init__(
        self, sources: Mapping[str, Columns], outputs: list[str], as_of: Collection[int]
    ) -> None:
        self.sources, self.outputs, self.as_of = sources, outputs, as_of
        self.named = {name.lower(): name for name in sources}
        self.first = next(iter(sources))
        self.lineage = Lineage()
        self.followed: list[tuple[exp.Select, str]] = []
        """The SELECTs that records pass through, each with the alias under which they enter."""
        self.supplying: list[exp.Table] = []

    def run(self, tree: exp.Expr) -> Lineage:
        root, lineage = build_scope(tree), self.lineage
        if not root or tree.find(exp.Pivot) or any(w.recursive for w in tree.find_all(exp.With)):
            raise Untraceable
        self._follow(root)
        if self.first not in lineage.suppliers:
            raise Untraceable
        self._note_passed_on(root)
        tables = [(scope, table) for scope in root.traverse() for table in self._tables(scope)]
        self.joined = [(s, table) for s, table in tables if not _is_among(table, self.supplying)]
        lineage.lookups = [self._lookup(scope, table) for scope, table in self.joined]
        for output, item in zip(self.outputs, items_of(root), strict=False):
            behind = list(tables_of_output(root, item.alias_or_name))
            for lookup, (_, table) in zip(lineage.lookups, self.joined, strict=True):
                lookup.feeds |= {output} if _is_among(table, behind) else set()
        for table in self.supplying:
            _rename(table, f"__records_{self.named[table.name]}")
        for number, (scope, table) in enumerate(self.joined):
            if number in self.as_of:
                self._join_as_of(scope, table)
            _rename(table, f"__lookup_{number}")
        lineage.sql = tree.sql("duckdb")
        self._add_probes(tree)
        return lineage

    def _follow(self, scope: Scope) -> None:
        """Make this scope pass the record's identity on, from the table that supplies it."""
        select, lineage = scope.expression, self.lineage
        if select.args.get("limit") or select.args.get("offset") or is_shared(scope):
            raise Untraceable
        lineage.is_distinct |= bool(select.args.get("distinct"))
        if isinstance(select, exp.Union) and not select.args.get("by_name"):
            for side in scope.set_operation_scopes:
                self._follow(side)
            return
        if not isinstance(select, exp.Select) or not scope.selected_sources or select.is_star:
            raise Untraceable
        distinct = select.args.get("distinct")
        is_ranked = distinct and distinct.args.get("on")
        if is_ranked or select.args.get("group") or scope.find(exp.AggFunc, exp.Window):
            raise Untraceable
        lineage.expands |= bool(select.find(exp.Unnest, exp.Explode))
        lineage.has_joins |= bool(select.args.get("joins"))
        _join_on_equalities(select)
        lineage.filters |= bool(select.args.get("where"))
        selected = {alias: source for alias, (_, source) in scope.selected_sources.items()}
        leading = select.args["from_"].alias_or_name
        holding = [alias for alias, source in selected.items() if self._holds_first(source)]
        alias = leading if leading in holding or not holding else holding[0]
        for join in select.args.get("joins") or []:
            makes_rows = ("FULL", "LEFT" if join.alias_or_name == alias else "RIGHT")
            if join.side in makes_rows or join.method == "POSITIONAL":
                raise Untraceable
        self.followed.append((select, alias))
        supplier = selected[alias]
        branch: exp.Expr = exp.column("__branch", alias, quoted=True)
        if isinstance(supplier, Scope):
            self._follow(supplier)
        elif name := self.named.get(supplier.name):
            self.supplying.append(supplier)
            lineage.suppliers = list(dict.fromkeys([*lineage.suppliers, name]))
            branch = exp.Literal.number(lineage.branches)
            lineage.branches += 1
        else:
            raise Untraceable
        traced = [exp.column(name, alias, quoted=True) for name in TRACED]
        select.select(*traced, exp.alias_(branch, "__branch", quoted=True), copy=False)

    def _holds_first(self, source: exp.Table | Scope) -> bool:
        if isinstance(source, Scope):
            inner = [
                *source.set_operation_scopes,
                *(s for _, s in source.selected_sources.values()),
            ]
            return any(map(self._holds_first, inner))
        return self.named.get(source.name) == self.first

    def _tables(self, scope: Scope) -> list[exp.Table]:
        real = (t for t in scope.tables if scope.sources.get(t.alias_or_name) is t)
        return [table for table in real if table.name in self.named]

    def _declared(self, table: exp.Table, column: str) -> str:
        names = self.sources[self.named[table.name]]
        return next((name for name in names if name.lower() == column.lower()), column)

    def _note_passed_on(self, root: Scope) -> None:
        found: dict[str, list[set[tuple[str, str]]]] = {name: [] for name in self.lineage.suppliers}
        for branch in branches(root):
            own: dict[str, set[tuple[str, str]]] = {}
            for output, item in zip(self.outputs, items_of(branch), strict=False):
                if (source := origin(branch, item)) and _is_among(source[0], self.supplying):
                    pair = output, self._declared(*source)
                    own.setdefault(self.named[source[0].name], set()).add(pair)
            for name in own or found:
                found[name].append(own.get(name, set()))
        self.lineage.passed_on = {
            name: dict(set.intersection(*pairs)) if pairs else {} for name, pairs in found.items()
        }

    def _lookup(self, scope: Scope, table: exp.Table) -> JoinedSource:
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
                    pair = self._declared(table, ours), self._declared(other, theirs)
                    ties.setdefault(id(other), (other, []))[1].append(pair)
        for other, pairs in sorted(ties.values(), key=lambda t: _is_among(t[0], tables))[:1]:
            lookup.columns, lookup.other_columns = map(tuple, zip(*pairs, strict=True))
            if _is_among(other, self.supplying):
                lookup.supplier = self.named[other.name]
            else:
                lookup.parent = next(n for n, one in enumerate(tables) if one is other)
        picks = [_picked_column(table, term) for term in conjuncts(self._picking(scope, table))]
        if all(picks):
            lookup.looked_up_by = tuple(self._declared(table, name) for name in picks)
        return lookup

    def _conditions(self, scope: Scope, table: exp.Table) -> list[tuple[Scope, exp.Expr | None]]:
        """The conditions that every row of this table must meet to have any effect."""
        found = []
        if scope.is_subquery and (where := scope.expression.args.get("where")):
            found.append((scope, where.this))
        root = scope
        while root.parent:
            root = root.parent
        for outer in (s for s in root.traverse() if self._alias_in(s.expression)):
            for node, source in outer.selected_sources.values():
                is_inside = isinstance(source, Scope) and any(s is scope for s in source.traverse())
                if source is table or is_inside:
                    join = _join_of(node)
                    found.append((outer, join.args.get("on") if join else None))
        return found

    def _picking(self, scope: Scope, table: exp.Table) -> exp.Expr | None:
        """The condition by which each record picks one row of this table, if it does."""
        select = scope.expression
        if self._alias_in(select):
            join = _join_of(table)
            is_plain = join and join.kind not in ("SEMI", "ANTI") and not join.method
            return join.args.get("on") if join and is_plain else None
        brackets = select.parent
        if not (scope.is_subquery and scope.parent and self._alias_in(scope.parent.expression)):
            return None
        if not isinstance(brackets, exp.Subquery):
            return None
        is_list = isinstance(brackets.parent, exp.In | exp.Any | exp.All)
        clauses = {name for name, given in select.args.items() if given}
        if is_list or scope.find(exp.AggFunc, exp.Window, exp.Anonymous):
            return None
        return select.args["where"].this if clauses == {"expressions", "from_", "where"} else None

    def _alias_in(self, select: exp.Expr) -> str | None:
        return next((alias for one, alias in self.followed if one is select), None)

    def _join_as_of(self, scope: Scope, table: exp.Table) -> None:
        condition = self._picking(scope, table)
        assert condition
        outer = scope if self._alias_in(scope.expression) else scope.parent
        assert outer
        at = exp.column("__as_of", self._alias_in(outer.expression), quoted=True)
        start, end = (exp.column(c, table.alias_or_name, quoted=True) for c in ("__from", "__to"))
        condition.replace(exp.and_(condition.copy(), start <= at, at < end))

    def _add_probes(self, tree: exp.Expr) -> None:
        joins = [join for select, _ in self.followed for join in select.args.get("joins") or []]
        dropping = [j for j in joins if j.args.get("on") and not j.side and j.kind in ("", "INNER")]
        if not dropping:
            return
        for select, alias in self.followed:
            where = select.args.get("where")
            others = {j.alias_or_name for j in select.args.get("joins") or []}
            others = (others | {select.args["from_"].alias_or_name}) - {alias}
            own = [
                term
                for term in conjuncts(where.this if where else None)
                if not any(column.table in others for column in term.find_all(exp.Column))
            ]
            select.set("where", exp.Where(this=exp.and_(*own)) if own else None)
        self.lineage.joined = tree.sql("duckdb")
        for join in dropping:
            is_supplier = join.parent and join.alias_or_name == self._alias_in(join.parent)
            join.set("kind", None)
            join.set("side", "RIGHT" if is_supplier else "LEFT")
        self.lineage.eligible = tree.sql("duckdb")


def _is_among(table: exp.Table, tables: list[exp.Table]) -> bool:
    return any(table is other for other in tables)


def _rename(table: exp.Table, name: str) -> None:
    table.set("this", exp.to_identifier(name, quoted=True))
    table.set("db", None)


def _join_of(node: exp.Expr) -> exp.Join | None:
    """The join whose condition limits the rows of this item of a FROM clause."""
    clause = node.find_ancestor(exp.Join, exp.From)
    if isinstance(clause, exp.From) and clause.parent:
        first = next(iter(clause.parent.args.get("joins") or []), None)
        return first if first and first.side != "LEFT" and first.kind != "ANTI" else None
    return clause if isinstance(clause, exp.Join) and clause.side != "RIGHT" else None


def _picked_column(table: exp.Table, term: exp.Expr) -> str:
    """The table's column, if this term equates it with something that is not the table's."""
    alias, sides = table.alias_or_name, [*term.iter_expressions()]
    own = [side for side in sides if any(c.table == alias for c in side.find_all(exp.Column))]
    is_plain = isinstance(term, exp.EQ) and len(own) == 1 and isinstance(own[0], exp.Column)
    return own[0].name if is_plain else ""


def _join_on_equalities(select: exp.Select) -> None:
    """Read `FROM a, b WHERE a.x = b.x` as the join that it is."""
    seen = {select.args["from_"].alias_or_name}
    for join in select.args.get("joins") or []:
        seen.add(join.alias_or_name)
        where = select.args.get("where")
        if join.args.get("on") or not where or not isinstance(join.this, exp.Table):
            continue
        terms = list(where.this.flatten()) if isinstance(where.this, exp.And) else [where.this]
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
