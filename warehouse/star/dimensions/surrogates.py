"""Give derived versions their surrogate keys. A key belongs to its member's version for good."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation
from warehouse.star.target import Target


def with_keys(
    changes: Changes, target: Target, versions: Relation, stored: Relation, order: str = "r._record"
) -> Relation:
    """The versions with a `__key` each, given the rows that their members have now.

    A stored row's key goes to the version in which its first change lies. Any other version takes
    the key that the key map has for its start, or else a new one, in this `order`.
    """
    assert isinstance(target.table, Dimension)
    surrogate, key = target.table.surrogate_key, target.key
    if not versions:
        return versions
    listed = sql.names([*key, "__from"], "v")
    joins, known = [], ["CAST(NULL AS BIGINT)"]
    if stored:
        versions = changes.materialize("versions", versions)
        joins.append(
            f"""(
                SELECT {listed}, min_by(o.{surrogate}, o._since) AS __key
                FROM {versions} AS v JOIN {stored} AS o
                  ON {sql.equal("o", "v", key)} AND o._since >= v.__from AND o._since < v.__to
                GROUP BY {listed}
            )"""
        )
    if changes.table(target.key_map):
        texts = f"""(
            SELECT member_key, max(member) AS member, min(valid_from) AS valid_from
            FROM {target.key_map} AS m
            ANTI JOIN {target.presented} AS d ON d.{surrogate} = m.member_key GROUP BY member_key
        )"""
        joins.append(
            f"""(
                SELECT {listed}, min(m.member_key) AS __key FROM {versions} AS v
                JOIN {texts} AS m ON m.member = {sql.as_text(key, "v")} AND m.valid_from = v.__from
                GROUP BY {listed}
            )"""
        )
    known += [f"k{n}.__key" for n in range(len(joins))]
    matched = " ".join(
        f"LEFT JOIN {join} AS k{n} ON {sql.equal(f'k{n}', 'r', [*key, '__from'])}"
        for n, join in enumerate(joins)
    )
    last, old = changes.state.last(target.name), f"coalesce({', '.join(known[1:] + known[:1] * 2)})"
    fresh = f"{last} + row_number() OVER (PARTITION BY {old} IS NULL ORDER BY {order}, r.__from)"
    keyed = changes.scratch(
        "keyed", f"SELECT r.*, coalesce({old}, {fresh}) AS __key FROM {versions} AS r {matched}"
    )
    changes.state.take(target.name, changes.count(keyed.where(f"__key > {last}")))
    return keyed


def remember(
    changes: Changes, key_map: str, key: list[str], surrogate: str, rows: Relation
) -> None:
    """Put in the key map the keys of these rows, which are about to leave their dimension."""
    if rows:
        listed = {"member": sql.as_text(key, "r"), "valid_from": "r.valid_from"}
        changes.add(key_map, listed | {"member_key": f"r.{surrogate}"}, f"{rows} AS r")
