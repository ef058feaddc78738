"""Which columns of which sources each column of a table is made from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

from sqlglot import exp, parse_one
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

from warehouse import sql
from warehouse.declarations.queries.origins import branches, items_of
from warehouse.declarations.queries.query import Query
from warehouse.declarations.table import Table

_PICKS_ONE = (exp.Max, exp.Min, exp.AnyValue, exp.First, exp.Last, exp.ArgMax, exp.ArgMin)
_PICKS_ONE += (exp.FirstValue, exp.LastValue, exp.Lag, exp.Lead)  # type: ignore[assignment]
_PASSES_ON = (exp.Alias, exp.Paren, exp.Window, exp.Filter, exp.IgnoreNulls, exp.Order)


@dataclass(frozen=True)
class Value:
    """An expression on one record of a source."""

    source: str
    sql: str
    columns: tuple[str, ...]
    use: int = field(default=0, compare=False)
    """Tells apart the places where one Query reads the same source."""

    @classmethod
    def of(cls, source: str, column: str, use: int = 0) -> "Value":
        return cls(source, sql.quote(column), (column,), use)

    @property
    def is_plain(self) -> bool:
        return self.sql == sql.quote(self.columns[0])


class Lineage:
    """For a table that a source feeds directly, each column is that source's own."""

    def __init__(self, table: Table) -> None:
        self.table, self._sources = table, {s.name.lower(): s for s in table.source.sources}
        self._scopes: list[Scope] = []
        if isinstance(query := table.source, Query):
            schema = {source.name: dict(source.columns) for source in query.sources}
            tree = parse_one(query.whole_sql, dialect="duckdb")
            tree = qualify(tree, schema=schema, dialect="duckdb", validate_qualify_columns=False)  # type: ignore[arg-type]
            self._scopes = traverse_scope(tree)
        self._scope_of = {id(scope.expression): scope for scope in self._scopes}

    def values(self, column: str) -> list[Value]:
        """What the column can be: one for each branch of a union, a CASE or a coalesce."""
        if not self._scopes:
            return [Value.of(self.table.source.name, column)]
        return [value for item in self._items(column) for value in self._values(item)]

    def inputs(self, column: str) -> list[Value]:
        """Every source's column that goes into computing it."""
        if not self._scopes:
            return self.values(column)
        return [one for item in self._items(column) for one in self._inputs(item, set())]

    def mentioned(self) -> set[Value]:
        """Every source's column that the table's rows depend on."""
        if not self._scopes:
            return {value for column in self.table.columns for value in self.values(column)}
        found = {one for column in self.table.columns for one in self.inputs(column)}
        return found | self.conditions()

    def conditions(self) -> set[Value]:
        """Every source's column that joins, filters, groups or sorts rows."""
        columns = (c for scope in self._scopes for c in scope.expression.find_all(exp.Column))
        clauses = (exp.Join, exp.Where, exp.Group, exp.Having, exp.Qualify, exp.Order, exp.Lateral)
        deciding = (c for c in columns if c.find_ancestor(*clauses))
        return {one for column in deciding for one in self._inputs(column, set())}

    @cached_property
    def equalities(self) -> list[tuple[Value, Value]]:
        """The values that the SQL compares for equality, each pair both ways round."""
        found: list[tuple[Value, Value]] = []
        for node in self._scopes[-1].expression.walk() if self._scopes else ():
            other = node.args.get("query") if isinstance(node, exp.In) else None
            other = node.expression if isinstance(node, exp.EQ | exp.NullSafeEQ) else other
            if other:
                found += product(self._values(node.this), self._values(other))
        return [*found, *((right, left) for left, right in found)]

    def _items(self, column: str) -> list[exp.Expr]:
        return _items_at(self._scopes[-1], list(self.table.columns).index(column))

    def _behind(self, column: exp.Column) -> Value | list[exp.Expr]:
        """The source's column that this is, or the items of the subquery that it is from."""
        select = column.find_ancestor(exp.Select)
        scope = self._scope_of.get(id(select))
        while scope and column.table not in scope.sources:
            scope = scope.parent
        behind = scope.sources[column.table] if scope else None
        if isinstance(behind, Scope):
            names = [item.alias_or_name for item in items_of(behind)]
            return _items_at(behind, names.index(column.name)) if column.name in names else []
        source = self._sources.get(behind.name) if isinstance(behind, exp.Table) else None
        for name in source.columns if source else ():
            if source and name.lower() == column.name.lower():
                return Value.of(source.name, name, id(behind))
        return []

    def _inputs(self, node: exp.Expr, seen: set[int]) -> Iterator[Value]:
        for column in node.find_all(exp.Column):
            if id(column) not in seen:
                seen.add(id(column))
                if isinstance(behind := self._behind(column), Value):
                    yield behind
                else:
                    yield from (one for item in behind for one in self._inputs(item, seen))

    def _values(self, node: exp.Expr, path: tuple[int, ...] = ()) -> list[Value]:
        if id(node) in path:  # A recursive common table expression.
            return []
        path = (*path, id(node))
        if isinstance(node, exp.Column):
            if isinstance(behind := self._behind(node), Value):
                return [behind]
            choices = behind
        elif (choices := self._choices(node)) is None:  # type: ignore[assignment]
            return self._computed(node, path)
        return [value for choice in choices for value in self._values(choice, path)]

    def _choices(self, node: exp.Expr) -> list[exp.Expr] | None:
        """If a node's value is that of one of its parts, these parts."""
        if isinstance(node, _PICKS_ONE + _PASSES_ON):
            return [node.this]
        if isinstance(node, exp.Coalesce):
            return [node.this, *node.expressions]
        if isinstance(node, exp.Case | exp.If):
            parts = [*node.args.get("ifs", ()), *map(node.args.get, ("default", "true", "false"))]
            return [part for part in parts if part]
        if isinstance(node, exp.Subquery):
            scope = self._scope_of.get(id(node.unnest()))
            return _items_at(scope, 0) if scope else []
        return None

    def _computed(self, node: exp.Expr, path: tuple[int, ...]) -> list[Value]:
        columns = list(node.find_all(exp.Column))
        if not columns or node.find(exp.AggFunc, exp.Window, exp.Select):
            return []
        found = []
        for parts in product(*(self._values(column, path) for column in columns)):
            if len({part.use for part in parts}) > 1:
                continue
            copy = node.copy()
            for column, part in zip(list(copy.find_all(exp.Column)), parts, strict=True):
                inlined = parse_one(part.sql, dialect="duckdb")
                column.replace(inlined if part.is_plain else exp.paren(inlined))
            names = tuple(dict.fromkeys(name for part in parts for name in part.columns))
            found.append(Value(parts[0].source, copy.sql("duckdb"), names, parts[0].use))
        return found


def _items_at(scope: Scope, position: int) -> list[exp.Expr]:
    return [item for branch in branches(scope) for item in items_of(branch)[position:][:1]]
