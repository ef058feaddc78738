"""A record may make several rows. Number them, or block if a join may be counting it twice."""

from warehouse import sql
from warehouse.declarations.queries.lineage import JoinedSource
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation, together
from warehouse.records import PER_LINE
from warehouse.star.queries.failures import QueryHalts
from warehouse.star.queries.run import Run


def numbered(run: Run, made: Relation) -> Relation:
    """Give each of the rows that one record makes a `_record` of its own."""
    lineage, names = run.lineage, sql.names(run.query.columns)
    if not made or not (lineage.has_joins or lineage.expands or lineage.branches > 1):
        return made
    is_one = sql.hashed(["_record", "__as_of"])
    if not (several := run.changes.repeated(made, is_one)):
        return made
    has_several = f"{is_one} IN (SELECT hashed FROM {several})"
    part = f"row_number() OVER (PARTITION BY _record, __as_of ORDER BY __branch, {names}) - 1"
    parts = run.changes.materialize(
        "parts", made.where(has_several).select(f"r.*, {part} AS __part")
    )
    _refuse_multiplied(run, parts)
    listed = f"{names}, _record + __part AS _record, _severity, __as_of, __branch"
    return together([made.where(f"NOT {has_several}"), parts.select(listed)])


def refuse_second_record(
    changes: Changes,
    lookup: JoinedSource,
    rows: Relation,
    joining: Relation | None,
    *,
    in_one_file_too: bool,
) -> None:
    """Without a key, a second record for a joined row may correct the first, or add to it.

    That matters only if it has a match among the `joining` records, where those are known.
    """
    columns = lookup.looked_up_by
    if not rows or not columns or not (repeated := changes.repeated(rows, sql.hashed(columns))):
        return
    rows = rows.where(f"{sql.hashed(columns)} IN (SELECT hashed FROM {repeated})")
    if joining is not None:
        on = sql.equal("r", "s", lookup.columns, lookup.other_columns)
        rows = rows.where(
            f"EXISTS (SELECT 1 FROM {joining} AS s WHERE {on})" if joining else "FALSE"
        )
    place = "r._record" if in_one_file_too else sql.delivery_of("r")
    for value, first, second in changes.session.rows(
        f"""
        SELECT {sql.as_text(columns)}, min(_record), max(_record) FROM {rows} AS r
        WHERE NOT {sql.any_null(columns)} GROUP BY {sql.names(columns)}
        HAVING min({place}) < max({place}) ORDER BY 3 LIMIT 1
        """
    ):
        key = repr(columns[0] if len(columns) == 1 else list(columns))
        raise QueryHalts(
            "JoinMultiplied",
            f"A join finds several rows for {', '.join(columns)} {value!r}: this one, and "
            f"{changes.place_of(first)}. If the later one corrects the earlier, set "
            f"key={key} on the source {lookup.source!r}. If both count, set key=[]"
            + " and sum them in a subquery" * in_one_file_too
            + ".",
            second,
        )


def _refuse_multiplied(run: Run, parts: Relation) -> None:
    lineage, identity, session = run.lineage, run.target.grain.identity, run.changes.session
    first = "SELECT min(_record) FROM {} AS r".format
    if record := session.value(first(parts.where(f"__part = {PER_LINE}"))):
        message = (
            f"It makes more than {PER_LINE:,} rows of this one record. Let the source that has "
            "those rows come after FROM, join the other to it, and give both their key=."
        )
        raise QueryHalts("JoinMultiplied", message, record)
    is_open = any(run.inputs[one.source].is_open for one in lineage.lookups)
    if lineage.expands or not (is_open or identity):
        return
    same = sql.names(["_record", "__as_of", "__branch", *(() if is_open else identity)])
    repeated = f"(SELECT _record FROM {parts} AS r GROUP BY {same} HAVING count(*) > 1)"
    if record := session.value(first(repeated)):
        message = (
            "A join finds several rows for this record, which would count it more than once. "
            "Join on the whole key of the joined source and declare that with key=, or sum "
            "its rows in a subquery."
        )
        raise QueryHalts("JoinMultiplied", message, record)
