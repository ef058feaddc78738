"""For `prune`: take out of the record log the old values that no published row depends on.

A record that has been superseded keeps its key and its time, which place it among the others. Each
value that goes is marked as omitted, so the record then says nothing about that column.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from warehouse import sql
from warehouse.declarations.columns import TIMES
from warehouse.declarations.source import Source
from warehouse.declarations.star import Star
from warehouse.declarations.table import Table
from warehouse.engines.base import Engine, Session
from warehouse.layout import trail_of
from warehouse.log import store
from warehouse.log.deliveries.ledger import Ledger
from warehouse.log.deliveries.order import arrange
from warehouse.log.relation import Relation, together
from warehouse.pipeline import shapes
from warehouse.pipeline.changing import differences
from warehouse.pipeline.erasure import rederiving, stand_ins
from warehouse.pipeline.erasure.lineage import Lineage, Value
from warehouse.pipeline.readers import grains_of
from warehouse.pipeline.rederiving import last_load
from warehouse.pipeline.staging import Staged
from warehouse.project import Project
from warehouse.quality.batch import Batch, Options
from warehouse.quality.waiting import QUARANTINE, SUSPENSE
from warehouse.records import REJECT, marker
from warehouse.star.queries.inputs import Input


@dataclass
class PrunedLog:
    records: int = 0
    """How many records have lost values."""
    left: list[str] = field(default_factory=list)
    """The sources that were left as they are, since a table would have changed."""


def prune_log(star: Star, project: Project, engine: Engine) -> PrunedLog:
    """It covers the batches whose trail has been pruned."""
    pruned = PrunedLog()
    with project.writing() as folder, engine.begin(folder) as session:
        while True:
            batch, ledger = _begin(star, project, session, folder)
            if shapes.described_changes(star, batch.state) or not batch.state.pruned_through:
                return PrunedLog(
                    0, [source.name for source in star.sources] * bool(batch.state.pruned_through)
                )
            sources = [source for source in star.sources if source.name not in pruned.left]
            counts = {source: _prune_source(batch, ledger, source) for source in sources}
            touched = {source for source, count in counts.items() if count}
            tables = [table for table in star.tables if touched & {*table.source.sources}]
            obstacles = rederiving.derive(batch, ledger, frozenset(t.table for t in tables))
            harmed = [
                table
                for table in tables
                if obstacles or differences.of_table(batch, table, batch.state.shapes[table.table])
            ]
            if not harmed:
                break
            pruned.left += {s.name for t in harmed for s in touched & {*t.source.sources}}
            session.start_over()
        if touched:
            rederiving.absorb(batch)
            stand_ins.hide(batch)
            batch.state.write(session)
            session.publish(compact=True)
    return PrunedLog(sum(counts.values()), sorted(pruned.left))


def _begin(star: Star, project: Project, session: Session, folder: Path) -> tuple[Batch, Ledger]:
    ledger = Ledger.read(project, session)
    options = Options(now=last_load(session, ledger.state))
    batch = Batch(star, options, session, ledger.state, folder)
    stand_ins.show(batch)
    return batch, ledger


def _prune_source(batch: Batch, ledger: Ledger, source: Source) -> int:
    last, entries = batch.state.pruned_through, ledger.entries.get(source.name, [])
    log = store.read(batch, source, sum(entry.records for entry in entries))
    old = log.where(f"_batch <= {last}")
    records = old.where(f"_severity < {REJECT}").without(
        _stored(batch, SUSPENSE), _stored(batch, QUARANTINE)
    )
    structural = set[str]()
    for grain in grains_of(batch.star, source):
        structural |= {*grain.identity, *grain.deleted_when, grain.ends_at or ""}
        for column in (c for c in grain.changed_at[:1] if source.columns[c] in TIMES):
            day = f"CAST({sql.quote(column)} AS DATE)"  # A change that is still to come is kept.
            records = records.where(f"coalesce({day} < {sql.literal(batch.today)}, TRUE)")
    readers = [table for table in batch.star.tables if source in table.source.sources]
    if all(table.source is source and not table.key for table in readers):
        return _remove_withdrawn(batch, source, records, readers)
    columns = [column for column in source.columns if column not in structural]
    earlier = [entry for entry in entries if (entry.batch or 0) <= last]
    is_snapshot = any(grain.is_snapshot for grain in grains_of(batch.star, source))
    if source.rewritten == "replace" and not is_snapshot:
        # What a file still holds takes over if the record that superseded it is withdrawn.
        withdrawn = arrange(source, earlier).where(lambda one: one.is_withdrawn)
        records = records.where(sql.in_deliveries(withdrawn))
    staged = Staged(source, earlier, [], old, omittable=store.omittable(batch.state, source))
    spare = [_spare(batch, table, staged, records, columns) for table in readers]
    if not all(spare):
        return 0
    each = f"SELECT * FROM {sql.union(spare)} AS s GROUP BY 1, 2 HAVING count(*) = {len(spare)}"
    return _omit(batch, source, batch.scratch("spare", each))


def _stored(batch: Batch, table: str, columns: Collection[str] = ("_record",)) -> Relation:
    """The rows that are published, and those that a rollback can bring back."""
    return together([batch.table(table), batch.table(trail_of(table))], [*columns])


def _spare(
    batch: Batch, table: Table, staged: Staged, records: Relation, columns: list[str]
) -> Relation:
    """Each `_record` and column `name` whose value one table can do without."""
    source, lineage, plan = staged.source, Lineage(table), batch.star.plans.get(table.table)
    supply, grain = plan and plan.supplies.get(source.name), batch.star.grains[source.name]
    feeds = {
        c: [out for out in table.columns if Value.of(source.name, c) in lineage.inputs(out)]
        for c in columns
    }
    deciding = {value.columns[0] for value in lineage.conditions() if value.source == source.name}
    if plan and (not supply or supply.is_current):
        if not grain or not grain.key:
            return Relation()
        if plan.as_of:  # The table has the source's history, as far as that makes versions.
            versioned = {*getattr(table, "type2", ()), *getattr(table, "type0", ())}
            columns = [c for c in columns if c not in deciding and not versioned & {*feeds[c]}]
        current = Input(batch, source, grain, staged.feed(batch, grain)).current()
        same = {column: column for column in (*grain.key, *columns)}
        return _unlike(batch, records, current, grain.key, same)
    # The table is given every record, and shows the values that it has picked.
    shown = {
        value.columns[0]: column
        for column in table.shown_columns
        for value in lineage.values(column)
        if value.source == source.name and value.is_plain
    }
    key = [own for own, column in shown.items() if column in table.key]
    if not key or len(key) != len(table.key):
        return Relation()
    plain = [c for c in columns if c not in deciding and feeds[c] == [shown.get(c)]]
    rows = _stored(batch, f"presentation.{table.table}", table.shown_columns)
    unused = [c for c in columns if c not in deciding and not feeds[c]]
    found = [records.select(f"_record, {sql.literal(column)} AS name") for column in unused]
    found = [one.without(_stored(batch, f"presentation.{table.table}")) for one in found]
    return together(
        [*found, _unlike(batch, records, rows, key, {c: shown[c] for c in key + plain})]
    )


def _unlike(
    batch: Batch, records: Relation, rows: Relation, key: Collection[str], named: Mapping[str, str]
) -> Relation:
    """The values that no row of the same key has. `named` gives the columns' names in the rows."""
    rows = rows.select(sql.selecting({own: sql.quote(name) for own, name in named.items()}))
    whole = f"r.*, {sql.hashed(named, 'r')} AS __content"
    records = batch.materialize(
        "older", records.select(whole).unmatched(rows.select(whole), ["__content"])
    )
    rows = batch.materialize("rows", rows.matching(records, [*key]))
    return together(
        [
            records.where(f"{sql.quote(column)} IS NOT NULL")
            .unmatched(rows, [*key, column])
            .select(f"_record, CAST({sql.literal(column)} AS VARCHAR) AS name")
            for column in named
            if column not in key
        ]
    )


def _omit(batch: Batch, source: Source, spare: Relation) -> int:
    names = [name for (name,) in batch.session.rows(f"SELECT DISTINCT name FROM {spare}")]
    tests = {
        name: f"_record IN (SELECT _record FROM {spare} WHERE name = {sql.literal(name)})"
        for name in sorted(names)
    }
    marks = [f"CASE WHEN {t} THEN {sql.literal(marker(c))} ELSE '' END" for c, t in tests.items()]
    for log, layout in store.tables_of(batch.state, source.name) if spare else ():
        values = {
            c: f"CASE WHEN NOT {t} THEN {sql.quote(c)} END" for c, t in tests.items() if c in layout
        }
        values["__omitted"] = " || ".join(["coalesce(__omitted, '')", *marks])
        batch.session.rewrite_log(log, layout, f"_record IN (SELECT _record FROM {spare})", values)
    pruned = batch.state.pruned_columns
    pruned |= {source.name: sorted({*pruned.get(source.name, ()), *names})} if names else {}
    return int(batch.session.value(f"SELECT count(DISTINCT _record) FROM {spare}"))


def _remove_withdrawn(batch: Batch, source: Source, records: Relation, facts: list[Table]) -> int:
    """Without a key, a record that no row equals has no bearing on any other."""
    content = f"_record, {sql.hashed(source.columns, 'r')} AS content"
    rows = [_stored(batch, f"presentation.{t.table}", ["_record", *source.columns]) for t in facts]
    gone = batch.materialize(
        "gone", records.select(content).unmatched(together(rows).select(content), ["content"])
    )
    for log, layout in store.tables_of(batch.state, source.name) if gone else ():
        batch.session.rewrite_log(log, layout, f"_record IN (SELECT _record FROM {gone})")
    return gone.count
