"""The types of a statement's expressions, as far as they are cheap to find and certain.

Without a type the translation is longer, or Trino refuses it; it is never wrong.
"""

from collections import defaultdict

from sqlglot import exp

from warehouse.engines.trino.dialect.results import WHOLE, result_of
from warehouse.engines.trino.manifest import shown_types

Kinds = dict[str, set[str | None]]
"""For each name, every type that a column of that name may have. None stands for any."""


class Types:
    """Goes by names alone, whatever their scope. `tables` has None for one that is not known."""

    def __init__(self, tree: exp.Expr, tables: list[Kinds | None]) -> None:
        self.is_complete = None not in tables
        self.kinds: Kinds = defaultdict(set)
        for table in filter(None, tables):
            for name, kinds in table.items():
                self.kinds[name] |= kinds
        for alias in tree.find_all(exp.TableAlias):
            for at, column in enumerate(alias.columns):
                self.kinds[column.name.lower()] |= self._listed(alias.parent, at)
        self._columns = set(self.kinds)
        self._aliases = list(tree.find_all(exp.Alias))
        sources = [(named.alias.lower(), named.this) for named in reversed(self._aliases)]
        for operation in tree.find_all(exp.SetOperation):
            sources += _renamed(operation)
        known = None
        while known != (known := sum(map(len, self.kinds.values()))):
            for name, value in sources:
                self.kinds[name].add(self.of(value))

    def of(self, node: exp.Expr) -> str | None:
        if isinstance(node, exp.Column):
            kinds = self.kinds.get(node.name.lower(), set())
            if not kinds or not self.is_complete:
                return None
            return _shared(kinds)
        if isinstance(node, exp.Cast):
            return shown_types({"": node.to.sql("trino")})[""]
        return node.meta.get("type") if isinstance(node, exp.Var) else result_of(node, self.of)

    def _listed(self, relation: exp.Expr | None, at: int) -> set[str | None]:
        """The types in one column of VALUES. A cast from an unknown type is slow to plan."""
        if not isinstance(relation, exp.Values):
            return {None}
        values = (row.expressions[at] for row in relation.expressions)
        return {self.of(value) for value in values if not isinstance(value, exp.Null)}

    def may_be_column(self, select: exp.Select, name: str) -> bool:
        """Whether anything that a select can read may have a column of this name."""
        others = (named.alias.lower() for named in self._aliases if named.parent is not select)
        return not self.is_complete or name in self._columns or name in others


def _shared(kinds: set[str | None]) -> str | None:
    """What can be said of a column that has one of these types."""
    if len(kinds) == 1:
        return next(iter(kinds))
    if kinds <= set(WHOLE):
        return "bigint"
    return "decimal" if all(kind and kind.startswith("decimal") for kind in kinds) else None


def _renamed(operation: exp.SetOperation) -> list[tuple[str, exp.Expr]]:
    """The values of later branches that go into a column of the first under another name."""
    names = [value.alias_or_name.lower() for value in operation.selects]
    return [
        (name, value)
        for branch in _branches(operation.expression)
        for name, value in zip(names, branch.selects, strict=False)
        if name != value.alias_or_name.lower() and not isinstance(value.unalias(), exp.Null)
    ]


def _branches(query: exp.Expr) -> list[exp.Select]:
    query = query.unnest()
    if isinstance(query, exp.SetOperation):
        return _branches(query.this) + _branches(query.expression)
    return [query] if isinstance(query, exp.Select) else []
