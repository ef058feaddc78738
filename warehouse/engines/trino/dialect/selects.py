"""DuckDB's shorthands within one SELECT, spelled out as Trino needs them."""

from collections.abc import Callable

from sqlglot import exp

from warehouse.engines.trino.dialect.vocabulary import refusal


def spell_out(select: exp.Select, number: int, is_column: Callable[[str], bool]) -> None:
    """`number` keeps apart the names that this makes up."""
    _expand_aliases(select, is_column)
    _expand_all(select)
    _unnest(select, number)
    _qualify(select, number)


def _own(select: exp.Select, clause: exp.Expr | None, kind: type[exp.Expr]) -> list[exp.Expr]:
    return [n for n in clause.find_all(kind) if n.parent_select is select] if clause else []


def _expand_aliases(select: exp.Select, is_column: Callable[[str], bool]) -> None:
    """WHERE, GROUP BY, HAVING and QUALIFY may use a name of the select list that no column has."""
    named = {e.alias.lower(): e.this for e in select.expressions if isinstance(e, exp.Alias)}
    for clause in ("where", "group", "having", "qualify"):
        for column in _own(select, select.args.get(clause), exp.Column):
            name = column.name.lower()
            if name in named and not column.text("table") and not is_column(name):
                column.replace(exp.paren(named[name].copy()))


def _expand_all(select: exp.Select) -> None:
    group, order = select.args.get("group"), select.args.get("order")
    positions = {exp.Literal.number(n): e for n, e in enumerate(select.expressions, 1)}
    if group and group.args.get("all"):
        if select.is_star:
            raise refusal(group)
        keys = [
            position
            for position, value in positions.items()
            if value.find(exp.Column) and not value.find(exp.AggFunc, exp.Window)
        ]
        select.set("group", exp.Group(expressions=keys) if keys else None)
    if order and isinstance((ordered := order.expressions[0]).this, exp.Var):
        if select.is_star:
            raise refusal(order)
        order.set(
            "expressions", [exp.Ordered(**ordered.args | {"this": n.copy()}) for n in positions]
        )


def _unnest(select: exp.Select, number: int) -> None:
    found = [node for value in select.expressions for node in _own(select, value, exp.Explode)]
    if not found:
        return
    if len(found) > 1 or any(isinstance(value, exp.Star) for value in select.expressions):
        raise refusal(select)
    name = f"__item_{number}"
    items = exp.Unnest(
        expressions=[found[0].this],
        alias=exp.TableAlias(this=exp.to_identifier(name), columns=[exp.to_identifier(name)]),
    )
    found[0].replace(exp.column(name))
    if select.args.get("from_"):
        select.append("joins", exp.Join(this=items, kind="CROSS"))
    else:
        select.set("from_", exp.From(this=items))


def _qualify(select: exp.Select, number: int) -> None:
    """Compute the condition as one more column, and filter on it outside."""
    if not (qualify := select.args.get("qualify")):
        return
    name = f"__qualifies_{number}"
    if not select.is_star and not all(value.alias_or_name for value in select.expressions):
        raise refusal(qualify)
    listed = [exp.column(value.alias_or_name, quoted=True) for value in select.expressions]
    inner = exp.Select(expressions=[*select.expressions, exp.alias_(qualify.this, name)])
    for clause in ("from_", "joins", "where", "group", "having", "windows"):
        inner.set(clause, select.args.get(clause))
        select.set(clause, None)
    select.set("qualify", None)
    select.set("expressions", [exp.Star()] if inner.is_star else listed)
    rows = exp.From(this=exp.Subquery(this=inner))
    kept = {"from_": rows, "where": exp.Where(this=exp.column(name))}
    if inner.is_star and any(o.is_star for o in select.root().find_all(exp.SetOperation)):
        # Columns are matched by position there, so the extra one must go.
        narrowed = exp.TableFromRows(this=exp.Select(expressions=[exp.Star()], **kept))
        narrowed.meta["without"] = name
        kept = {"from_": exp.From(this=narrowed)}
    for clause, value in kept.items():
        select.set(clause, value)
    for column in _own(select, select.args.get("order"), exp.Column):
        column.set("table", None)
