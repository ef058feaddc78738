"""Put together what each source delivered, from what format 1 kept of it.

That was spread over the tables that the source fed and their trails, the pointers in
`ledger.carried` for records that repeated others, and the quarantine. Of a snapshot it was only
what had changed.
"""

from dataclasses import dataclass
from typing import Any

import polars as pl

from warehouse import sql
from warehouse.layout import trail_of
from warehouse.log import clock, store
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation, together
from warehouse.pipeline.migration.shapes import columns_of
from warehouse.records import LOGGED, PER_DELIVERY, PER_LINE, REJECT, marker

_IMPLIED = PER_DELIVERY // 2
"""Records that no line stood for were numbered from here on, within their delivery."""
_UNKNOWN_LINES = 400_000_000
"""The unchanged members of an old snapshot get line numbers from here on."""
_NOT_UNDONE = "_batch NOT IN (SELECT batch_id FROM quality.batch WHERE status = 'rolled_back')"


@dataclass(frozen=True, eq=False)
class Store:
    """A table, or a source that a Query read, with the records that it had accepted."""

    name: str
    shape: dict[str, Any]

    def records(self, changes: Changes) -> Relation:
        """Present and former ones, some more than once."""
        tables = [f"ledger.records_{self.name}"]
        tables += [f"presentation.{self.name}"] * self.name.startswith(("fact_", "bridge_"))
        parts = [changes.table(name) for table in tables for name in (table, trail_of(table))]
        columns = [*columns_of(self.shape), "_record", "_severity", "_flags", "_batch"]
        return together(parts, columns).where(_NOT_UNDONE)

    def as_logged(self, rows: Relation, columns: sql.Columns) -> Relation:
        own, since = columns_of(self.shape), self.shape.get("since", {})
        listed = sql.nulls({**columns, **LOGGED})
        listed |= {c: f"r.{sql.quote(c)}" for c in (*own, "_record", "_severity", "_batch")}
        omitted = [
            f"CASE WHEN {sql.delivery_of('r')} < {first} THEN {sql.literal(marker(c))} ELSE '' END"
            for c, first in since.items()
        ]
        listed["__omitted"] = (
            f"nullif({' || '.join(omitted)}, '')" if since else listed["__omitted"]
        )
        return rows.select(sql.selecting(listed))


def quarantined(changes: Changes) -> Relation:
    """Every row that the quarantine has had, with the batch and reason that ended its wait."""
    columns = [*changes.state.layouts["ledger.quarantine"]]
    ended = sql.selecting(sql.nulls({"retired_batch_id": "BIGINT", "retired_reason": "VARCHAR"}))
    present = changes.table("ledger.quarantine").select(f"{sql.names(columns)}, {ended}")
    former = changes.table("history.quarantine").where(
        _NOT_UNDONE.replace("_batch", "retired_batch_id", 1)
    )
    rows = together([present, former], [*columns, "retired_batch_id", "retired_reason"])
    return changes.materialize("quarantined", rows.where(_NOT_UNDONE))


def write_log(changes: Changes, source: str, stores: list[Store], held: Relation) -> Relation:
    """Write a source's log. Returns the `_record` and `_batch` of its accepted entries."""
    deliveries = changes.scratch(
        "deliveries",
        f"""
        SELECT delivery_id, instant, _batch FROM ledger.delivery
        WHERE source = {sql.literal(source)} AND same_as IS NULL
        """,
    )
    chosen = _stores_of(changes, source, stores, deliveries)
    columns = {c: kind for one in reversed(chosen) for c, kind in columns_of(one.shape).items()}
    accepted = _once_each(changes, [one.as_logged(rows, columns) for one, rows in chosen.items()])
    held = held.where(f"source = {sql.literal(source)}")
    # A record that a table had accepted by then was turned away by another, not by the schema.
    is_accepted = f"""EXISTS (
        SELECT 1 FROM {accepted} AS a
        WHERE a._record = {sql.origin_of("r")} AND a._batch <= r._batch
    )"""
    refused = changes.materialize("refused", held.where(f"NOT {is_accepted}") if accepted else held)
    for one in stores if refused and not chosen else ():
        if changes.count(refused.where(f"_holder = {sql.literal(one.name)}")):
            columns |= columns_of(one.shape)
    rejected = _rejected(changes, refused, stores, columns)
    entries = _in_their_batches(changes, source, accepted, rejected, deliveries, columns)
    names = sql.literals(one.name for one in chosen)
    repeats = _repeats(
        changes, entries, changes.table("ledger.carried").where(f"_holder IN ({names})"), columns
    )
    entries = together([entries, repeats], [*columns, *LOGGED])
    if chosen and all(one.shape.get("snapshot") for one in chosen):
        unchanged = _unchanged_members(changes, next(iter(chosen)), entries, deliveries, columns)
        entries = together([entries, unchanged], [*columns, *LOGGED])
    if entries:
        store.append(changes, source, columns, entries)
    return accepted


def _stores_of(
    changes: Changes, source: str, stores: list[Store], deliveries: Relation
) -> dict[Store, Relation]:
    """Those that hold the source's own records, and not what a Query has made of them."""
    is_own = f"{sql.delivery_of('r')} IN (SELECT delivery_id FROM {deliveries})"
    is_own += f" AND r._record % {PER_DELIVERY} < {_IMPLIED}"
    chosen: dict[Store, Relation] = {}
    for one in stores:
        if one.name == f"stg_{source}":
            chosen[one] = one.records(changes).where(is_own)
            if kept := changes.materialize(
                "kept", chosen[one].select(f"DISTINCT {sql.delivery_of('r')} AS n")
            ):
                is_own += f" AND {sql.delivery_of('r')} NOT IN (SELECT n FROM {kept})"
    for one in sorted(stores, key=lambda one: one.name.startswith("dim_")):
        rows = one.records(changes).where(is_own)
        if not one.name.startswith("stg_") and changes.count(rows):
            chosen[one] = rows
    return chosen


def _once_each(changes: Changes, parts: list[Relation]) -> Relation:
    """One row for each record, with the first batch in which any table had it."""
    rows = together(parts)
    if not rows or not (repeated := changes.repeated(rows, "_record")):
        return rows
    is_repeated = f"_record IN (SELECT hashed FROM {repeated})"
    first = rows.where(is_repeated).select(
        "r.*, row_number() OVER (PARTITION BY _record ORDER BY _batch) AS __n"
    )
    single = rows.where(f"NOT {is_repeated}").select("r.*, 1 AS __n")
    return together([single, changes.materialize("first", first.where("__n = 1"))])


def _rejected(
    changes: Changes, refused: Relation, stores: list[Store], columns: sql.Columns
) -> Relation:
    """Entries for rejected records. Their values matter only as far as they name the record."""
    if not refused:
        return refused
    rows = changes.materialize(
        "refused", refused.first_of_each(("_record", "_batch"), "NOT _listed, _holder")
    )
    listed = f"SELECT _record, _batch, record FROM {rows} AS r"
    frame = changes.session.frame(listed, ["_record", "_batch", "record"]).cast(
        {"record": pl.String}
    )
    fields = pl.col("record").str.json_decode(pl.Struct(dict.fromkeys(columns, pl.String)))
    folder = changes.new_folder("texts")
    with (folder / "texts.parquet").open("wb") as file:
        frame.select("_record", "_batch", fields.struct.unnest()).write_parquet(file)
    layout = {"_record": "BIGINT", "_batch": "BIGINT"} | dict.fromkeys(columns, "VARCHAR")
    texts = changes.stage("texts", folder, layout, rows.count)
    values = {column: f"nullif(trim(t.{sql.quote(column)}), '')" for column in columns}
    for one in stores:  # Its key and time were kept as they had been read.
        key = one.shape.get("key", [])
        known = {column: _key_part(n, len(key)) for n, column in enumerate(key)}
        known |= {time: "r._time" for time in [one.shape.get("changed_at")] if time}
        for column in known.keys() & values.keys():
            values[column] = f"""CASE WHEN r._holder = {sql.literal(one.name)}
                THEN {known[column]} ELSE {values[column]} END"""
    entry = {c: f"TRY_CAST({values[c]} AS {kind})" for c, kind in columns.items()} | sql.nulls(
        LOGGED
    )
    entry |= {
        "_record": "r._record",
        "_severity": f"CAST({REJECT} AS TINYINT)",
        "_batch": "r._batch",
    }
    entry |= {"__text": "r.record", "__reason": "r.reason"}
    return changes.scratch(
        "rejected",
        f"""
        SELECT {sql.selecting(entry)} FROM {rows} AS r
        JOIN {texts} AS t ON t._record = r._record AND t._batch = r._batch
        """,
    )


def _key_part(number: int, parts: int) -> str:
    """One column of a key that `sql.as_text` has written."""
    if parts == 1:
        return "r.source_record_id"
    escapes = {"\\\\": "\ue000", "\\|": "\ue001"}
    text = "r.source_record_id"
    for escaped, stand_in in escapes.items():
        text = f"replace({text}, {sql.literal(escaped)}, {sql.literal(stand_in)})"
    text = f"split_part({text}, '|', {number + 1})"
    for escaped, stand_in in escapes.items():
        text = f"replace({text}, {sql.literal(stand_in)}, {sql.literal(escaped[1])})"
    return text


def _in_their_batches(
    changes: Changes,
    source: str,
    accepted: Relation,
    rejected: Relation,
    deliveries: Relation,
    columns: sql.Columns,
) -> Relation:
    """A record's first entry is of its delivery's batch. Any later one comes from a replay."""
    names = [*columns, *LOGGED]
    if not (entries := together([accepted, rejected], names)):
        return entries
    own = {column: f"r.{sql.quote(column)}" for column in names} | {"_batch": "d._batch"}
    later = Relation()
    if rejected:
        again = f"""(
            SELECT r.* FROM {entries} AS r
            SEMI JOIN {rejected} AS x ON x._record = r._record AND x._batch < r._batch
        )"""
        later = changes.materialize("replayed", Relation(again, rejected.count))
        marks = {"source": sql.literal(source), "_batch": "r._batch"}
        changes.copy(store.RESCREENED, later, ["_record"], **marks)
    first = f"""(
        SELECT {sql.selecting(own)} FROM {entries.unmatched(later, ["_record", "_batch"])} AS r
        JOIN {deliveries} AS d ON d.delivery_id = {sql.delivery_of("r")}
    )"""
    return together([Relation(first, entries.count), later], names)


def _repeats(
    changes: Changes, entries: Relation, carried: Relation, columns: sql.Columns
) -> Relation:
    """The records that were kept only as pointers to an equal one."""
    if not entries or not carried:
        return Relation()
    listed = {column: f"r.{sql.quote(column)}" for column in (*columns, *LOGGED)}
    listed |= {"_record": "c.place", "_batch": "c._batch"}
    rows = f"""(
        SELECT {sql.selecting(listed)}, r._batch AS __logged FROM {carried} AS c
        JOIN {entries} AS r ON r._record = c._record AND r._batch <= c._batch
        WHERE c.place % {PER_DELIVERY} > 0
    )"""
    repeats = Relation(rows, carried.count).without(entries)
    return changes.materialize("repeats", repeats.first_of_each(("_record",), "__logged DESC"))


def _unchanged_members(
    changes: Changes, one: Store, entries: Relation, deliveries: Relation, columns: sql.Columns
) -> Relation:
    """The rows of each snapshot that said nothing new: every member that was live at the time."""
    key, time = one.shape["key"], one.shape["changed_at"]
    dated = changes.table("ledger.snapshot").where(f"_holder = {sql.literal(one.name)}")
    at, bound, own = "r._at", "d.instant", {}
    if changes.count(dated):
        deliveries = dated
        is_day = columns[time] == "DATE"
        own[time] = clock.local_day(bound, "TIMESTAMP", changes.timezone) if is_day else bound
    elif time:
        at, bound = sql.delivery_of("r"), "d.delivery_id"
    records = changes.table(f"ledger.records_{one.name}")
    if not records or not entries:
        return Relation()
    until = f"lead({at}) OVER (PARTITION BY {sql.names(key)} ORDER BY {at}, r._at, r._record)"
    spans = records.select(f"r.*, {at} AS __from, {until} AS __until")
    line = f"{_UNKNOWN_LINES} + row_number() OVER (PARTITION BY d.delivery_id ORDER BY r._record)"
    listed = {c: f"r.{sql.quote(c)}" for c in (*columns_of(one.shape), "_severity")} | own
    listed |= {
        "_record": f"d.delivery_id * {PER_DELIVERY} + ({line}) * {PER_LINE}",
        "_batch": "d._batch",
    }
    rows = changes.scratch(
        "unchanged",
        f"""
        SELECT {sql.selecting(listed)} FROM {spans} AS r
        JOIN {deliveries} AS d ON r.__from <= {bound} AND (r.__until IS NULL OR {bound} < r.__until)
        ANTI JOIN {entries} AS e
          ON {sql.equal("e", "r", key)} AND {sql.delivery_of("e")} = d.delivery_id
        WHERE NOT r._removed OR r._record % {PER_DELIVERY} < {_IMPLIED}
        """,
    )
    return one.as_logged(rows, columns)
