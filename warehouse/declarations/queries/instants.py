"""Follow which expressions of a SELECT are instants, and turn them into clock times where needed.

A stored timestamp is an *instant*, in UTC. It stays one while the SQL only passes it on, compares
it or measures from it, which keeps apart the two runs of an hour that the clocks repeat. Wherever
else it is used, it is first turned into the local clock time.
"""

from collections.abc import Mapping
from datetime import date
from typing import Any

from sqlglot import exp, parse_one
from sqlglot.optimizer.scope import Scope

from warehouse import sql
from warehouse.declarations.queries.origins import branches, items_of, source_of

_OTHER, _INSTANT, _ZONED = range(3)
"""What a value is: no instant, a TIMESTAMP in UTC, or a TIMESTAMP WITH TIME ZONE."""

_PASSING = """
    Alias All Any AnyValue ArgMax ArgMin Filter First FirstValue IgnoreNulls Last LastValue Max
    Median Min NthValue Order Paren Window
"""
_COMPARING = "Between EQ GT GTE In LT LTE NEQ NullSafeEQ NullSafeNEQ"
_INDIFFERENT = """
    Count Cube Exists From Group Grouping GroupingSets Is Join Ordered Rollup Table TimeToUnix
"""
_HAS_OFFSET = r":\d\d(\.\d+)? ?(Z|[+-]\d\d|[A-Za-z]{3})"


class Rewriter:
    def __init__(self, instants: Mapping[str, list[str]], zone: str, today: date | None) -> None:
        self.instants, self.zone, self.today = instants, zone, today
        self.kinds: dict[int, list[int]] = {}
        """What each SELECT returns, by its `id`."""
        self.has_changed = False

    def rewrite(
        self, root: Scope, text: str, outputs: list[str], wanted: list[str]
    ) -> tuple[str, list[str]]:
        for scope in root.traverse():
            self.scope, select = scope, scope.expression
            if sides := scope.set_operation_scopes:
                pairs = zip(*(self.kinds[id(side.expression)] for side in sides), strict=True)
                self._return(scope, [max(pair) for pair in pairs])
                continue
            for child in list(select.iter_expressions()):
                if child.arg_key not in ("expressions", "with_"):
                    self._visit(child)
            self.kinds[id(select)] = [self._visit(item) for item in items_of(scope)]
        kinds = zip(outputs, self.kinds[id(root.expression)], strict=True)
        found = {name: kind or _INSTANT * (name in wanted) for name, kind in kinds}
        self._return(root, list(found.values()))
        text = root.expression.sql("duckdb") if self.has_changed else text
        return text, [name for name, kind in found.items() if kind]

    def _return(self, scope: Scope, kinds: list[int]) -> None:
        """Make every branch return instants in these positions."""
        for branch in branches(scope):
            own = self.kinds[id(branch.expression)]
            for position, item in enumerate(items_of(branch)):
                if kinds[position] and not own[position]:
                    self._shift(item.unalias(), "UTC", self.zone)
                    own[position] = _INSTANT
        self.kinds[id(scope.expression)] = kinds

    def _visit(self, node: exp.Expr) -> int:
        """Rewrite an expression's arguments, and say what it gives."""
        if isinstance(node, exp.Query) and (kinds := self.kinds.get(id(node.unnest()))):
            return kinds[0]
        if isinstance(node, exp.Column):
            return self._of_column(node)
        if isinstance(node, exp.Case):
            whens = node.args["ifs"]
            self._align(self._visited([node.this, *(when.this for when in whens)]))
            values = [*(when.args["true"] for when in whens), node.args.get("default")]
            return self._align(self._visited(values))
        found = self._visited(list(node.iter_expressions()))
        first = next((kind for child, kind in found if child is node.this), _OTHER)
        name = node.name.lower() if isinstance(node, exp.Anonymous) else ""
        match node:
            case exp.Distinct() | exp.Tuple() if _is_a(node.parent, "Count Select Distinct"):
                return _OTHER
            case _ if _is_a(node, _PASSING):
                return first
            case _ if _is_a(node, _INDIFFERENT) or _is_elapsed(node, name, found):
                return _OTHER
            case _ if _is_a(node, _COMPARING):
                self._align(found)
                return _OTHER
            case exp.Coalesce() | exp.Greatest() | exp.Least() | exp.Nullif():
                return self._align(found)
            case exp.If():
                return self._align([one for one in found if one[0] is not node.this])
            case exp.Lag() | exp.Lead():
                return self._align([one for one in found if one[0].arg_key != "offset"])
            case exp.Add() | exp.Sub() if first and isinstance(node.right, exp.Interval):
                if not _is_within_day(node.right.text("unit")):  # A day may have 23 or 25 hours.
                    self._localise(found)
                    self._shift(node, "UTC", self.zone)
                return first
            case exp.Cast() if node.is_type("timestamptz"):
                if not first:
                    self._read_in_zone(node)
                return _ZONED
            case exp.Cast() if first and node.is_type("timestamp", "timestampntz"):
                return _INSTANT
            case exp.UnixToTime():
                return _OTHER if first else _INSTANT if node.args.get("scale") else _ZONED
            case exp.CurrentDate() if self.today:
                self._replace(node, parse_one(sql.literal(self.today), dialect="duckdb"))
            case _ if name == "now" or isinstance(node, exp.CurrentTimestamp):
                return _ZONED
            case exp.StrToTime() if "%z" in node.text("format").lower():
                return _ZONED
            case _ if isinstance(node, exp.AtTimeZone) or (name == "timezone" and len(found) == 2):
                if any(kind == _ZONED for _, kind in found):
                    return _OTHER
                if not any(child.name.upper() == "UTC" for child, _ in found):
                    self._localise(found)
                return _ZONED
        self._localise(found)
        return _OTHER

    def _visited(self, nodes: list[Any]) -> list[tuple[exp.Expr, int]]:
        """Each expression as it stands once it is rewritten, with what it gives."""
        found = []
        for node in filter(None, nodes):
            parent, key, index = node.parent, node.arg_key, node.index
            kind = self._visit(node)
            found.append((parent.args[key] if index is None else parent.args[key][index], kind))
        return found

    def _of_column(self, column: exp.Column) -> int:
        source = source_of(self.scope, column)
        if isinstance(source, exp.Table):
            return _INSTANT * (column.name in map(str.lower, self.instants.get(source.name, ())))
        names = [item.alias_or_name for item in items_of(source)] if source else []
        kinds = self.kinds.get(id(source.expression), []) if source else []
        return dict(zip(names, kinds, strict=False)).get(column.name, _OTHER)

    def _align(self, operands: list[tuple[exp.Expr, int]]) -> int:
        """If one of these is an instant, make instants of the others."""
        highest = max((kind for _, kind in operands), default=_OTHER)
        if highest and any(_is_list(one) and not kind for one, kind in operands):
            self._localise(operands)
            return _OTHER
        for operand, kind in operands:
            if highest and not kind:
                self._shift(operand, "UTC", self.zone)
        return highest

    def _localise(self, operands: list[tuple[exp.Expr, int]]) -> None:
        for operand, kind in operands:
            if kind:
                self._shift(operand, self.zone, "UTC")

    def _read_in_zone(self, cast: exp.Expr) -> None:
        """A value that is cast to TIMESTAMPTZ is a local time, unless it has an offset."""
        value, kind = cast.this.sql("duckdb"), "TRY_CAST" if type(cast) is exp.TryCast else "CAST"
        text = f"""
            CASE WHEN regexp_matches(CAST({value} AS VARCHAR), {sql.literal(_HAS_OFFSET)})
                 THEN {cast.sql("duckdb")}
                 ELSE timezone({sql.literal(self.zone)}, {kind}({value} AS TIMESTAMP)) END
        """
        self._replace(cast, parse_one(text, dialect="duckdb"))

    def _shift(self, node: exp.Expr, to: str, of: str) -> None:
        node = node.this if isinstance(node, exp.Order) else node
        if not isinstance(node, exp.Null):
            self._replace(node, parse_one(shifted(node.sql("duckdb"), to, of), dialect="duckdb"))

    def _replace(self, node: exp.Expr, new: exp.Expr) -> None:
        node.replace(new)
        self.has_changed = True


def shifted(value: str, to: str, of: str) -> str:
    """A clock time of one zone as that of another. The ends of all time are the same in each."""
    stamp = f"CAST({value} AS TIMESTAMP)"
    moved = sql.in_zone(stamp, to, of)
    return f"CASE WHEN year({stamp}) BETWEEN 2 AND 9998 THEN {moved} ELSE {stamp} END"


def _is_a(node: exp.Expr | None, kinds: str) -> bool:
    return type(node).__name__ in kinds.split()


def _is_list(node: exp.Expr) -> bool:
    return node.arg_key == "query" or isinstance(node, exp.Any | exp.All)


def _is_within_day(unit: str) -> bool:
    return unit.lower().removesuffix("s").endswith(("hour", "minute", "second"))


def _is_elapsed(node: exp.Expr, name: str, operands: list[tuple[exp.Expr, int]]) -> bool:
    """Whether it measures time that has passed, which no time zone alters."""
    instants = sum(bool(kind) for _, kind in operands)
    if isinstance(node, exp.Extract):
        return node.name.lower() == "epoch"
    if isinstance(node, exp.DateDiff) or name in ("date_sub", "datesub"):
        unit = node.text("unit") or operands[0][0].name
        return instants == 2 and _is_within_day(unit)
    return name.startswith("epoch_") or (isinstance(node, exp.Sub) and instants == 2)
