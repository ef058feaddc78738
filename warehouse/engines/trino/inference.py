"""The types of a statement's expressions, as far as they are cheap to find and certain.

Without a type the translation is longer, or Trino asks for a cast; it is never wrong.
"""

from collections import defaultdict

from sqlglot import exp

from warehouse.engines.trino.manifest import shown_types

Kinds = dict[str, set[str | None]]
"""For each name, every type that a column of that name may have. None stands for any."""

_PASS_TEXT_ON = (exp.Coalesce, exp.Max, exp.Min, exp.Nullif, exp.Paren)
_TEXTS = (exp.Lower, exp.Replace, exp.Trim, exp.Upper)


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
        known = None
        while known != (known := sum(map(len, self.kinds.values()))):
            for named in reversed(self._aliases):
                self.kinds[named.alias.lower()].add(self.of(named.this))

    def of(self, node: exp.Expr) -> str | None:
        if isinstance(node, exp.Column):
            kinds = self.kinds.get(node.name.lower(), set())
            return next(iter(kinds)) if len(kinds) == 1 and self.is_complete else None
        if isinstance(node, exp.Cast):
            return shown_types({"": node.to.sql("trino")})[""]
        if node.is_string or isinstance(node, _TEXTS):
            return "varchar"
        if isinstance(node, _PASS_TEXT_ON) and self.of(node.this) == "varchar":
            return "varchar"
        return node.meta.get("type") if isinstance(node, exp.Var) else None

    def _listed(self, relation: exp.Expr | None, at: int) -> set[str | None]:
        """The types in one column of VALUES. A cast from an unknown type is slow to plan."""
        if not isinstance(relation, exp.Values):
            return {None}
        values = (row.expressions[at] for row in relation.expressions)
        return {
            "bigint" if value.is_int else self.of(value)
            for value in values
            if not isinstance(value, exp.Null)
        }

    def may_be_column(self, select: exp.Select, name: str) -> bool:
        """Whether anything that a select can read may have a column of this name."""
        others = (named.alias.lower() for named in self._aliases if named.parent is not select)
        return not self.is_complete or name in self._columns or name in others
