"""From DuckDB's dialect to Trino's. Nothing here needs a cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError
from sqlglot.transforms import eliminate_semi_and_anti_joins

from warehouse.engines.trino.dialect import vocabulary
from warehouse.engines.trino.dialect.expressions import rewritten
from warehouse.engines.trino.dialect.inference import Kinds, Types
from warehouse.engines.trino.dialect.nodes import verbatim, written
from warehouse.engines.trino.dialect.selects import spell_out
from warehouse.problems import Problem
from warehouse.sql import Columns


class Translator:
    """`rows_of` gives the query, in Trino's SQL, that stands for a table's `schema.name`."""

    def __init__(self, rows_of: Callable[[str], str]) -> None:
        self._rows_of = rows_of
        self._numbers = count()
        self._kinds: dict[str, Kinds] = {}

    def learn(self, table: str, columns: Columns) -> None:
        self._kinds[table] = {name: {kind} for name, kind in columns.items()}

    def query(self, sql: str, *, kept_as: str | None = None) -> str:
        with _explained():
            return written(self._translated(sql, kept_as))

    def condition(self, table: str, sql: str) -> str:
        with _explained():
            select = self._translated(f"SELECT 1 FROM {table} WHERE {sql}")
            return written(select.args["where"].this)

    def _translated(self, sql: str, kept_as: str | None = None) -> exp.Expr:
        tree = parse_one(sql, read="duckdb")
        for select in reversed(list(tree.find_all(exp.Select))):
            eliminate_semi_and_anti_joins(select)
        vocabulary.check(tree)
        tables = [(table, name) for table in tree.find_all(exp.Table) if (name := _name_of(table))]
        types = Types(tree, [self._kinds.get(name) for _, name in tables])
        if kept_as and types.is_complete:
            self._kinds[kept_as] = types.kinds
        for table, name in tables:
            table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
            table.set("db", None)
            table.set("this", verbatim(f"({self._rows_of(name)})"))
        for select in list(tree.find_all(exp.Select)):
            spell_out(select, next(self._numbers), partial(types.may_be_column, select))
        for node in reversed(list(tree.dfs())):
            if isinstance(node, exp.Column):
                node.set("db", None)
            elif replacement := rewritten(node, types.of):
                node.replace(replacement)
        return tree


def _name_of(table: exp.Table) -> str | None:
    """A table's `schema.name`, unless WITH has defined it."""
    if not table.db and table.name.lower() in _common_tables(table):
        return None
    return f"{table.db or 'presentation'}.{table.name}".lower()


def _common_tables(node: exp.Expr) -> set[str]:
    """The names that WITH has defined by this point."""
    names = set()
    while parent := node.parent:
        if isinstance(parent, exp.With):
            names |= {cte.alias.lower() for cte in parent.expressions[: node.index]}
        elif (clause := parent.args.get("with_")) and clause is not node:
            names |= {cte.alias.lower() for cte in clause.expressions}
        node = parent
    return names


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except SqlglotError as error:
        reason = str(error).splitlines()[0]
        raise Problem(f"This SQL cannot be translated for Trino: {reason}") from None
