"""Find what would let a Query give another answer on the same records.

This reads DuckDB's own parse of the SQL, so it covers all the syntax that DuckDB has.
"""

import json
from collections.abc import Collection, Iterator
from typing import Any

import duckdb

_CHANGING = """
    ago current_connection_id current_date current_localtime current_localtimestamp current_query
    current_query_id current_setting current_time current_timestamp current_transaction_id currval
    gen_random_uuid get_current_time get_current_timestamp getvariable localtime localtimestamp
    nextval now random setseed today transaction_timestamp txid_current uuid uuidv4 uuidv7
    reservoir_quantile
"""
_CLOCKS = "current_date current_time current_timestamp localtime localtimestamp"
_BY_ORDER = """
    any_value arbitrary array_agg first group_concat json_group_array last list listagg string_agg
    first_value lag last_value lead nth_value ntile row_number
"""
_SORTING = ("array_sort", "list_sort", "list_reverse_sort")

Node = dict[str, Any]


def first_fault(sql: str, columns: Collection[str]) -> tuple[int, str] | None:
    """The offset in bytes of something that is not deterministic, with what to do about it."""
    with duckdb.connect(config={"threads": 1}) as db:
        [(tree,)] = db.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    clocks = set(_CLOCKS.split()) - {column.lower() for column in columns}
    return min(_faults(json.loads(tree), clocks), default=None)


def _faults(tree: Node, clocks: set[str]) -> Iterator[tuple[int, str]]:
    nodes = list(_nodes(tree))
    ordered = [
        argument["expression"]
        for node in nodes
        if node.get("function_name") in _SORTING
        for argument in node["arguments"]
    ]
    ordered += [n["subquery"]["node"] for n in nodes if n.get("subquery_type") == "EXISTS"]
    for node in nodes:
        name = node.get("function_name") or ".".join(node.get("column_names") or ())
        name, kind = name.lower(), node.get("class")
        is_age = name == "age" and len(node.get("arguments") or ()) == 1
        if name in (_CHANGING.split() if kind == "FUNCTION" else clocks) or is_age:
            remedy = "Take the value from the records, or compute it in a Mart."
            yield _offset(node), f"{name} gives another value each time. {remedy}"
        elif node.get("sample"):
            yield _offset(node), "a sample has other rows each time. Pick the rows with WHERE."
        elif (clause := _needs_order(node, name)) and not any(node is one for one in ordered):
            remedy = "Give it an ORDER BY that leaves no ties."
            yield _offset(node), f"{clause} depends on the order of the rows. {remedy}"


def _needs_order(node: Node, name: str) -> str | None:
    if node.get("class") in ("FUNCTION", "WINDOW"):
        orders = node.get("orders") or node.get("arg_orders")
        orders = orders or (node.get("order_bys") or {}).get("orders")
        counts_rows = any(str(node.get(end)).endswith("_ROWS") for end in ("start", "end"))
        return name if not orders and (name in _BY_ORDER.split() or counts_rows) else None
    if node.get("ref_type") == "POSITIONAL":
        return "POSITIONAL JOIN"
    modifiers = {one["type"]: one for one in node.get("modifiers") or ()}
    if "ORDER_MODIFIER" in modifiers:
        return None
    if modifiers.get("DISTINCT_MODIFIER", {}).get("distinct_on_targets"):
        return "DISTINCT ON"
    return "LIMIT" if any(kind.startswith("LIMIT") for kind in modifiers) else None


def _offset(node: Node) -> int:
    """A clause has no place of its own, so it takes that of its first part."""
    places = (one.get("query_location") for one in _nodes([node.get("modifiers"), node]))
    return next((place for place in places if place is not None and place < 2**31), 0)


def _nodes(tree: object) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    for child in tree if isinstance(tree, list) else ():
        yield from _nodes(child)
