"""Random small stars, and how the product is told of them."""

from dataclasses import replace
from functools import cache

import pandera.polars as pa

from tests.model.rule.gate import NULLABLE, TYPES
from tests.model.rule.log import UNSAID, Table
from tests.model.rule.star import NO_MEMBER
from warehouse import Bridge, Dimension, Fact, Query, Reference, Source

_NAMINGS = ["numbers", "numbers", "dates", "dates", "day first", "name", "arrival", "words"]
_ORDERS = {"day first": "%d-%m-%Y", "name": "name", "arrival": "arrival"}


def random_star(random):
    """Few tables keep a history cheap."""
    shape = random.choice(
        [*["dimension", "fact"] * 3, *["star"] * 4, "bridge", "snowflake", "snowflake", "hierarchy"]
    )
    if shape == "fact":
        return (random_fact(random, None),)
    if shape == "snowflake":
        return _dimension(random, "region", None), _dimension(random, "customer", "region")
    customer = _dimension(random, "customer", "customer" if shape == "hierarchy" else None)
    if shape == "star":
        return customer, random_fact(random, "customer")
    return (customer, _bridge(random)) if shape == "bridge" else (customer,)


def _dimension(random, name, parent):
    kind = random.choice(["plain", "plain", "timed", "timed", "feed", "timed feed", "snapshot"])
    kind = random.choice(["snapshot", "dated", "timed snapshot"]) if random.random() < 0.2 else kind
    columns = ["id", "size", "born", *["ref"] * bool(parent), *["op"] * ("feed" in kind)]
    if kind == "timed snapshot":
        columns += ["changed"]
    elif "timed" in kind:
        columns += ["changed", *random.choice([[], [], [], ["seq"], ["ends"]])]
    table = Table(name, "dimension", (*columns, *["changed"] * (kind == "dated"), "name"))
    table = replace(table, **_delivery(random), **_reference(random, parent))
    if parent == name:
        table = replace(table, not_found=random.choice(["placeholder", "unknown"]))
    if kind == "timed snapshot":
        table = replace(table, snapshot="timed")
    elif kind in ("snapshot", "dated"):
        naming = random.choice(["dates", "parts"]) if kind == "dated" else table.naming
        table = replace(table, snapshot=kind, naming=naming)
    elif "ends" not in columns:
        table = replace(table, **_sparse(random))
    type2 = random.choice([(), *[("size",)] * 4, ("size", "ref") if parent else ("size", "name")])
    return replace(table, type2=type2, type0=random.choice([(), ("born",)]))


def random_fact(random, dimension, name="sales"):
    kind = random.choice(["keyless", "keyless", "keyed", "keyed", "feed", "feed", "group"])
    columns = ["id", "size", *["ref"] * bool(dimension), *["day"] * (random.random() < 0.7)]
    settings = _delivery(random) | _reference(random, dimension)
    if kind == "keyless":
        overlap = random.choice([None, "drop", "keep"])
        settings |= {"key": (), "duplicates": "reject", "overlap": overlap}
    elif kind == "group":
        columns, settings["key"] = ["basket", *columns], ("basket", "id")
    elif kind == "feed":
        timed = [["changed"], ["changed", "op"], ["changed", "seq", "op"]]
        columns += ["born", *random.choice([["op"], *timed])]
        settings |= _sparse(random) | {"keep_first": random.choice([(), (), ("born",)])}
    table = Table(name, "fact", (*columns, "name"), **settings)
    return replace(table, factor=2) if _is_plain(table) and random.random() < 0.3 else table


def changed(random, tables):
    """The name of a change to the declarations, and the tables after it."""
    *others, table = random.choice([tables, tables[:1]])
    rest, choices = tables[len(others) + 1 :], {}
    if any(one.reads for one in tables):
        return None, tables
    if table.key and "note" not in table.columns and table.kind != "bridge" and not table.factor:
        choices["new column"] = [replace(table, columns=("note", *table.columns))]
    if table.kind == "dimension" and "name" not in table.type2:
        choices["type 1 to type 2"] = [replace(table, type2=(*table.type2, "name"))]
    if table.kind == "fact" and "reject" not in (table.not_found, table.null):
        alone = {"refers_to": None, "not_found": "placeholder", "factor": None, "without": None}
        choices["new table"] = [table, replace(table, name="again", reads=table.name, **alone)]
    if table.kind == "fact" and _is_plain(table):
        choices["formula"] = [replace(table, factor=(table.factor or 1) + 1)]
        if table.factor:
            choices["filter"] = [replace(table, without=1 if table.without == 2 else 2)]
        if table.key and "day" in table.columns and "op" not in table.columns:
            key = ("id", "day") if table.key == ("id",) else ("id",)
            choices["key"] = [replace(table, key=key)]
    change = random.choice(list(choices) or [None])
    return change, (*others, *choices.get(change, [table]), *rest)


def _is_plain(table):
    """Whether a Query between the source and the fact would leave each record its meaning."""
    is_merged = table.partial or table.unchanged or table.keep_first or "basket" in table.columns
    return not is_merged and table.duplicates == "reject" and "note" not in table.columns


def _bridge(random):
    settings = _delivery(random) | _reference(random, "customer") | {"null": "unknown"}
    columns = ("basket", "ref", "weight", "size", "name")
    return Table("shares", "bridge", columns, ("basket", "ref"), **settings)


def _delivery(random):
    return {
        "naming": random.choice(_NAMINGS),
        "rewritten": random.choice([None, "append", "replace"]),
        "duplicates": random.choice(["reject", "reject", "reject", "first", "last"]),
    }


def _sparse(random):
    return random.choice([{}, {}, {}, {"partial": True}, {"unchanged": True}])


def _reference(random, dimension):
    answers = ["placeholder", "placeholder", "suspend", "suspend", "unknown", "reject"]
    null = random.choice(["unknown", "unknown", "not_applicable", "reject"])
    settings = {"refers_to": dimension, "not_found": random.choice(answers), "null": null}
    return settings if dimension else {}


def declare(site, tables, least):
    made = {}
    for table in tables:
        made[table.name] = _declared(table, made, least)
    kinds = {
        kind: [made[table.name] for table in tables if table.kind == kind]
        for kind in ("dimension", "fact", "bridge")
    }
    site.declare(kinds["dimension"], kinds["fact"], bridges=kinds["bridge"])


def _declared(table, made, least):
    grain = {
        "key": table.key,
        "changed_at": table.changed_at or None,
        "deleted_when": {"op": "D"} if "op" in table.columns else {},
    }
    source = Source(
        table.name,
        _schema(table.columns, table.key, least),
        error_limit=None,
        order=_ORDERS.get(table.naming),
        overlap=table.overlap,
        rewritten=table.rewritten,
        unchanged=[UNSAID] * table.unchanged,
        from_path={"changed": r"\d{4}-\d\d-\d\d"} if table.snapshot == "dated" else {},
        **grain if table.factor else {},
    )
    source = made[table.reads].source.sources[0] if table.reads else source
    if table.factor:
        where = f"WHERE size IS DISTINCT FROM {table.without}" if table.without else ""
        query = f"SELECT *, size * {table.factor} AS total FROM {table.name} {where}"
        source = Query(f"{table.name}_totals", query, sources=[source])
    settings = grain | {"duplicates": table.duplicates, "partial": table.partial}
    if table.refers_to:
        settings["references"] = Reference(
            made.get(table.refers_to, "self"),
            "ref",
            role="target",
            not_found=table.not_found,
            null=table.null,
            not_applicable=[NO_MEMBER],
        )
    if table.kind == "dimension":
        settings |= {"type2": table.type2, "type0": table.type0, "snapshot": bool(table.snapshot)}
        ends_at = "ends" if "ends" in table.columns else None
        return Dimension(table.name, source, ends_at=ends_at, **settings)
    settings["group"] = ["basket"] * ("basket" in table.columns)
    if table.kind == "bridge":
        return Bridge(table.name, source, weight="weight", **settings)
    date = "day" if "day" in table.columns else None
    return Fact(table.name, source, date=date, keep_first=table.keep_first, **settings)


@cache
def _schema(columns, key, least):
    return pa.DataFrameSchema(
        {
            column: pa.Column(
                TYPES.get(column, str),
                pa.Check.ge(least) if column == "size" else None,
                nullable=column in NULLABLE and column not in key,
                required=column != "note",
            )
            for column in columns
        }
    )
