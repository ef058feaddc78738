"""Follow a column of a SELECT back to the sources that it comes from."""

from collections.abc import Iterable, Iterator, Mapping

from sqlglot import exp, parse_one
from sqlglot.errors import ParseError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, build_scope

from warehouse.sql import Columns

Origin = tuple[exp.Table, str]


def parsed(sql: str, tables: Mapping[str, Columns]) -> Scope:
    """The SQL with each `*` spelled out and each column named by its table. Raises SqlglotError."""
    tree = parse_one(sql, dialect="duckdb")
    for written in tree.find_all(exp.Coalesce):
        written.meta["is_written"] = True
    schema: dict[str, object] = {name: dict(columns) for name, columns in tables.items()}
    tree = qualify(tree, schema=schema, dialect="duckdb", validate_qualify_columns=False)
    # SQLGlot spells a column of USING as the first value of either side, which only FULL needs.
    for merged in list(tree.find_all(exp.Coalesce)):
        select = merged.parent_select
        sides = [join.side for join in (select.args.get("joins") or [] if select else [])]
        if sides and not merged.meta.get("is_written") and "FULL" not in sides:
            if "RIGHT" not in sides:
                merged.replace(merged.this)
            elif sides == ["RIGHT"]:
                merged.replace(merged.expressions[-1])
    for value in list(tree.find_all(exp.Subquery)):
        if value.arg_key == "expressions" and (name := value.alias):
            value.set("alias", None)
            value.replace(named := exp.Alias(alias=exp.to_identifier(name, quoted=True)))
            named.set("this", value)
    if not (root := build_scope(tree)):
        raise ParseError("It is no SELECT.")
    return root


def is_among(table: exp.Table, tables: Iterable[object]) -> bool:
    """Two uses of one table may be equal, and still are not the same."""
    return any(table is other for other in tables)


def origin(scope: Scope, value: exp.Expr) -> Origin | None:
    """The source's column that this value is, unchanged, and by which its rows can be picked."""
    column = value.unalias().unnest()
    if not isinstance(column, exp.Column) or not (source := source_of(scope, column)):
        return None
    if isinstance(source, exp.Table):
        return source, column.name
    select = source.expression
    if not isinstance(select, exp.Select) or not _keeps_rows_apart(select) or is_shared(source):
        return None
    item = next((item for item in select.selects if item.alias_or_name == column.name), None)
    return origin(source, item) if item else None


def tables_behind(scope: Scope, value: exp.Expr) -> Iterator[exp.Table]:
    """Every use of a source that this value is computed from."""
    for inner in scope.subquery_scopes:
        if any(node is inner.expression for node in value.walk()):
            yield from (table for below in inner.traverse() for table in below.tables)
    if any(star.parent_select is scope.expression for star in value.find_all(exp.Star)):
        yield from (table for below in scope.traverse() for table in below.tables)
    for column in value.find_all(exp.Column):
        source = source_of(scope, column)
        if isinstance(source, exp.Table):
            yield source
        elif source:
            yield from tables_of_output(source, column.name)


def tables_of_output(scope: Scope, name: str) -> Iterator[exp.Table]:
    names = [item.alias_or_name for item in items_of(scope)]
    if name not in names or not isinstance(scope.expression, exp.Select | exp.SetOperation):
        yield from (table for below in scope.traverse() for table in below.tables)
        return
    for branch in branches(scope):
        if isinstance(branch.expression, exp.Select):
            yield from tables_behind(branch, branch.expression.selects[names.index(name)])


def items_of(scope: Scope) -> list[exp.Expr]:
    """Its select list."""
    return list(getattr(scope.expression, "selects", []))


def branches(scope: Scope) -> list[Scope]:
    """The SELECTs of a set operation, or the one SELECT that this is."""
    return [inner for side in scope.set_operation_scopes for inner in branches(side)] or [scope]


def is_shared(scope: Scope) -> bool:
    """Whether this is a common table expression that is used more than once."""
    cte = scope.expression.parent
    if not isinstance(cte, exp.CTE):
        return False
    return sum(table.name == cte.alias for table in cte.root().find_all(exp.Table)) > 1


def conjuncts(condition: exp.Expr | None) -> list[exp.Expr]:
    if not condition:
        return []
    condition = condition.unnest()
    if not isinstance(condition, exp.And):
        return [condition]
    return conjuncts(condition.left) + conjuncts(condition.right)


def source_of(scope: Scope | None, column: exp.Column) -> exp.Table | Scope | None:
    while scope and column.table not in scope.selected_sources:
        scope = scope.parent
    return scope.selected_sources[column.table][1] if scope else None


def _keeps_rows_apart(select: exp.Select) -> bool:
    """Whether its rows for one value of a column depend only on the rows that have that value."""
    group, distinct = select.args.get("group"), select.args.get("distinct")
    return not (
        any(select.args.get(clause) for clause in ("limit", "offset", "qualify"))
        or select.find(exp.Window)
        or (distinct and distinct.args.get("on"))
        or (group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets))
    )
