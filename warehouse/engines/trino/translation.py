"""From DuckDB's dialect to Trino's. Nothing here needs a cluster."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from warehouse.engines.trino import vocabulary
from warehouse.engines.trino.expressions import rewritten, verbatim, written
from warehouse.engines.trino.manifest import shown_types
from warehouse.engines.trino.selects import spell_out
from warehouse.problems import Problem
from warehouse.sql import Columns

_NEVER_CHANGE_TEXT = (exp.Coalesce, exp.Max, exp.Min, exp.Nullif, exp.Paren)
_TEXTS = (exp.Lower, exp.Replace, exp.Trim, exp.Upper)


class Translator:
    """`rows_of` gives the query, in Trino's SQL, that stands for a table's `schema.name`."""

    def __init__(self, rows_of: Callable[[str], str]) -> None:
        self._rows_of = rows_of
        self._numbers = count()
        self._columns: dict[str, set[str]] = defaultdict(set)
        self._types: dict[str, set[str | None]] = defaultdict(set)
        """Every type that a column of this name has had, in any table or select list."""

    def learn(self, table: str, columns: Columns) -> None:
        for name, kind in columns.items():
            self._columns[table].add(name)
            self._types[name].add(kind)

    def query(self, sql: str) -> str:
        with _explained():
            return written(self._translated(sql))

    def condition(self, sql: str) -> str:
        with _explained():
            return written(self._translated(f"SELECT 1 WHERE {sql}").args["where"].this)

    def _translated(self, sql: str) -> exp.Expr:
        tree = parse_one(sql, read="duckdb")
        vocabulary.check(tree)
        for select in list(tree.find_all(exp.Select)):
            spell_out(select, next(self._numbers), partial(self._may_be_column, select))
        self._learn_aliases(tree)
        for node in reversed(list(tree.dfs())):
            if isinstance(node, exp.Table):
                self._resolve(node)
            elif isinstance(node, exp.Column):
                node.set("db", None)
            elif replacement := rewritten(node, self._type_of):
                node.replace(replacement)
        return tree

    def _resolve(self, table: exp.Table) -> None:
        if not (name := _name_of(table)):
            return
        table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
        table.set("db", None)
        table.set("this", verbatim(f"({self._rows_of(name)})"))

    def _may_be_column(self, select: exp.Select, name: str) -> bool:
        """Whether anything that a select can read may have a column of this name."""
        for node in select.root().find_all(exp.Table, exp.Alias, exp.TableAlias):
            if isinstance(node, exp.Table) and (table := _name_of(node)):
                if table not in self._columns or name in self._columns[table]:
                    return True
            elif isinstance(node, exp.TableAlias):
                if name in (column.name.lower() for column in node.columns):
                    return True
            elif isinstance(node, exp.Alias) and node.alias.lower() == name:
                if node.parent is not select:
                    return True
        return False

    def _learn_aliases(self, tree: exp.Expr) -> None:
        for node in reversed(list(tree.find_all(exp.Alias, exp.TableAlias))):
            if isinstance(node, exp.Alias):
                self._types[node.alias.lower()].add(self._type_of(node.this))
            elif isinstance(node, exp.TableAlias):
                for column in node.columns:
                    self._types[column.name.lower()].add(None)

    def _type_of(self, node: exp.Expr) -> str | None:
        """Only where that is cheap and certain. Without it the SQL is longer, but as right."""
        if isinstance(node, exp.Column):
            kinds = self._types.get(node.name.lower(), set())
            return next(iter(kinds)) if len(kinds) == 1 else None
        if isinstance(node, exp.Cast):
            return _cast_type(node)
        if node.is_string or isinstance(node, _TEXTS):
            return "varchar"
        if isinstance(node, _NEVER_CHANGE_TEXT) and self._type_of(node.this) == "varchar":
            return "varchar"
        return node.meta.get("type") if isinstance(node, exp.Var) else None


def _cast_type(cast: exp.Cast) -> str:
    [kind] = shown_types({"": cast.to.sql("trino")}).values()
    return kind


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
