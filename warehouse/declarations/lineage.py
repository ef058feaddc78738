"""Rewrite a Query's SQL so that each row it returns says which record it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, build_scope

from warehouse.sql import Columns

ONE_ROW_EACH = (
    "A Query makes its rows record by record, so it cannot {} the records themselves. "
    "Do that in a Mart, or in a subquery over one of the other sources."
)


class Untraceable(Exception):
    """The rows of this SQL cannot be traced to records."""


@dataclass
class JoinedSource:
    """One use of a source that the records are joined to."""

    source: str
    columns: tuple[str, ...] = ()
    """Its side of the join, if the join is nothing but equalities."""
    supplier: str | None = None
    supplier_columns: tuple[str, ...] = ()
    """The other side, if that is all in the source that supplies the records."""


@dataclass
class Lineage:
    """The rewritten SQL reads `__records_<source>` and `__lookup_<n>`, which the loader defines.

    After the user's columns it returns `_record`, `_severity` and the union's `__branch`.
    """

    sql: str = ""
    unfiltered: str | None = None
    """The same without its WHERE clauses, if it has joins that could drop a record."""
    suppliers: list[str] = field(default_factory=list)
    lookups: list[JoinedSource] = field(default_factory=list)
    passed_on: set[str] = field(default_factory=set)
    """Columns of the first source that come out unchanged."""
    branches: int = 0
    expands: bool = False
    is_distinct: bool = False


def trace(sql: str, sources: Mapping[str, Columns]) -> Lineage:
    try:
        tree = qualify(
            parse_one(sql, dialect="duckdb"),
            schema={name: dict(columns) for name, columns in sources.items()},
            dialect="duckdb",
            validate_qualify_columns=False,
        )
    except SqlglotError as error:
        raise Untraceable(f"its SQL cannot be traced. {error}") from None
    return _Tracer(sources).run(tree)


class _Tracer:
    def __init__(self, sources: Mapping[str, Columns]) -> None:
        self.sources = sources
        self.named = {name.lower(): name for name in sources}
        self.first = next(iter(sources))
        self.lineage = Lineage()
        self.followed: list[exp.Select] = []
        self.supplying: dict[int, exp.Table] = {}

    def run(self, tree: exp.Expr) -> Lineage:
        root = build_scope(tree)
        assert root
        lineage = self.lineage
        self._follow(root)
        if self.first not in lineage.suppliers:
            raise Untraceable(f"its first source, {self.first!r}, must supply the records.")
        lineage.passed_on = self._passed_on(root)
        tables = [(scope, table) for scope in root.traverse() for table in self._tables(scope)]
        renamed = [(table, self._relation(scope, table)) for scope, table in tables]
        for table, name in renamed:
            table.set("this", exp.to_identifier(name, quoted=True))
            table.set("db", None)
        lineage.sql = tree.sql("duckdb")
        if any(select.args.get("joins") for select in self.followed):
            for select in self.followed:
                if all(join.args.get("on") for join in select.args.get("joins") or []):
                    select.set("where", None)
            lineage.unfiltered = tree.sql("duckdb")
        return lineage

    def _follow(self, scope: Scope) -> None:
        """Make this scope pass the record's identity on, from the table that supplies it."""
        select = scope.expression
        if select.args.get("limit") or select.args.get("offset"):
            raise Untraceable(ONE_ROW_EACH.format("limit"))
        self.lineage.is_distinct |= bool(select.args.get("distinct"))
        if isinstance(select, exp.Union):
            for side in scope.set_operation_scopes:
                self._follow(side)
            return
        if not isinstance(select, exp.Select) or not scope.selected_sources:
            raise Untraceable("it, and each branch of its UNION, must select from a source.")
        if any(select is earlier for earlier in self.followed):
            return
        self._check(scope, select)
        self.followed.append(select)
        _join_on_equalities(select)
        selected = {alias: source for alias, (_, source) in scope.selected_sources.items()}
        leading = select.args["from_"].alias_or_name
        holders = [alias for alias, source in selected.items() if self._holds_first(source)]
        alias = leading if leading in holders or not holders else holders[0]
        self._check_outer_joins(select, alias)
        supplier = selected[alias]
        branch: exp.Expr = exp.column("__branch", alias, quoted=True)
        if isinstance(supplier, Scope):
            self._follow(supplier)
        elif name := self.named.get(supplier.name):
            self.supplying[id(select)] = supplier
            self.lineage.suppliers = list(dict.fromkeys([*self.lineage.suppliers, name]))
            branch = exp.Literal.number(self.lineage.branches)
            self.lineage.branches += 1
        else:
            raise Untraceable("it, and each branch of its UNION, must select from a source.")
        traced = [exp.column(name, alias, quoted=True) for name in ("_record", "_severity")]
        select.select(*traced, exp.alias_(branch, "__branch", quoted=True), copy=False)

    def _check(self, scope: Scope, select: exp.Select) -> None:
        distinct = select.args.get("distinct")
        if select.args.get("group") or scope.find(exp.AggFunc, exp.Window):
            raise Untraceable(ONE_ROW_EACH.format("group, rank or sum"))
        if distinct and distinct.args.get("on"):
            raise Untraceable(ONE_ROW_EACH.format("rank"))
        self.lineage.expands |= bool(select.find(exp.Unnest, exp.Explode))

    def _check_outer_joins(self, select: exp.Select, alias: str) -> None:
        for join in select.args.get("joins") or []:
            is_supplier = join.alias_or_name == alias
            if join.side == "FULL" or join.side == ("LEFT" if is_supplier else "RIGHT"):
                raise Untraceable(
                    f"its {join.side} JOIN would make rows that come from no record. List the "
                    "source that supplies the records first, and LEFT JOIN the others to it."
                )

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

    def _relation(self, scope: Scope, table: exp.Table) -> str:
        supplier = self.supplying.get(id(scope.expression))
        if table is supplier:
            return f"__records_{self.named[table.name]}"
        lookup = JoinedSource(self.named[table.name])
        is_followed = any(scope.expression is select for select in self.followed)
        if is_followed:
            pairs = _equalities(table, _join_condition(table))
        else:
            pairs = _equalities(table, _lookup_condition(scope))
        if pairs:
            lookup.columns = tuple(self._declared(table, ours) for ours, _ in pairs)
            if supplier and all(theirs.table == supplier.alias_or_name for _, theirs in pairs):
                lookup.supplier = self.named[supplier.name]
                lookup.supplier_columns = tuple(self._declared(supplier, c) for _, c in pairs)
        self.lineage.lookups.append(lookup)
        return f"__lookup_{len(self.lineage.lookups) - 1}"

    def _declared(self, table: exp.Table, column: exp.Column) -> str:
        names = self.sources[self.named[table.name]]
        return next(name for name in names if name.lower() == column.name.lower())

    def _passed_on(self, root: Scope) -> set[str]:
        select = root.expression
        if not (supplier := self.supplying.get(id(select))) or not isinstance(select, exp.Select):
            return set()
        plain = {
            item.alias
            for item in select.selects
            if isinstance(item.this, exp.Column)
            and (item.this.table, item.this.name) == (supplier.alias_or_name, item.alias)
        }
        return {name for name in self.sources[self.first] if name.lower() in plain}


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


def _join_condition(table: exp.Table) -> exp.Expr | None:
    join = table.parent
    if isinstance(join, exp.From) and join.parent:
        join = next(iter(join.parent.args.get("joins") or []), None)
    if not isinstance(join, exp.Join) or join.kind in ("SEMI", "ANTI"):
        return None
    return join.args.get("on")


def _lookup_condition(scope: Scope) -> exp.Expr | None:
    """The WHERE of a subquery that takes one value from one row: a join by another name."""
    select, brackets = scope.expression, scope.expression.parent
    if not scope.is_subquery or not isinstance(brackets, exp.Subquery):
        return None
    is_list = isinstance(brackets.parent, exp.In | exp.Any | exp.All)
    may_aggregate = scope.find(exp.AggFunc, exp.Window, exp.Anonymous)
    clauses = {name for name, given in select.args.items() if given}
    if is_list or may_aggregate or clauses != {"expressions", "from_", "where"}:
        return None
    return select.args["where"].this


def _equalities(
    table: exp.Table, condition: exp.Expr | None
) -> list[tuple[exp.Column, exp.Column]]:
    """The pairs of columns on which a table is joined, its own first; none unless that is all."""
    if not condition:
        return []
    condition = condition.unnest()
    pairs = []
    for term in condition.flatten() if isinstance(condition, exp.And) else [condition]:
        sides = [term.this, term.expression] if isinstance(term, exp.EQ) else []
        columns = [side for side in sides if isinstance(side, exp.Column)]
        columns.sort(key=lambda column: column.table != table.alias_or_name)
        if [column.table == table.alias_or_name for column in columns] != [True, False]:
            return []
        pairs.append((columns[0], columns[1]))
    return pairs
