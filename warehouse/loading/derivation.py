"""Run a Query over what its sources brought, and again for records whose joined rows changed."""

from warehouse import sql
from warehouse.declarations.lineage import Lookup
from warehouse.declarations.query import Query
from warehouse.loading import waiting
from warehouse.loading.batch import Batch
from warehouse.loading.feed import Feed
from warehouse.loading.findings import Place
from warehouse.loading.holder import Holder
from warehouse.loading.intake import Intake
from warehouse.loading.waiting import QUARANTINE, SUSPENSE
from warehouse.loading.work import Work, is_in, together
from warehouse.records import PER_DELIVERY, PER_LINE

Supplied = dict[str, Work]
"""Some of the stored records of each source that supplies records."""


class Derivation:
    """`intakes` are those of the Query's sources, by source, already run and stored."""

    def __init__(
        self, batch: Batch, query: Query, intakes: dict[str, Intake], holders: list[Holder]
    ) -> None:
        self.batch, self.query, self.lineage, self.intakes = batch, query, query.lineage, intakes
        self.kept = {name: intake.holder for name, intake in intakes.items()}
        self.place = Place(holders[0].name, query.sources[0].name, query.system)
        self.columns = [*query.columns, "_record", "_severity"]
        self.waiter = Holder(f"stg_{query.name}", query.sources[0], None, holders[0].name, (), None)
        self.fresh = {
            name: batch.added_to(self.kept[name].records) for name in self.lineage.suppliers
        }
        self.derived = self._derive(self.fresh)
        self.dropped = self._dropped(self.fresh, self.derived)
        affected = self._affected()
        now, before = self._derive(affected), self._derive(affected, as_before=True)
        self.revised, self.revoked = self._difference(now, before), self._difference(before, now)
        if now:
            released = f"_record IN (SELECT {sql.origin_of('r')} FROM {now} AS r)"
            batch.retire(SUSPENSE, f"{self.waiter.own} AND {released}", "released")
        held = batch.table(SUSPENSE).where(self.waiter.own)
        self._suspend(self.dropped, held)
        self._suspend(self._dropped(affected, now) if self.revoked else {}, held)
        for name in self.lineage.suppliers:
            if withdrawn := together(intakes[name].withdrawals.withdrawn, ["_record"]):
                batch.retire(SUSPENSE, f"{self.waiter.own} AND {is_in(withdrawn)}", "rewritten")

    def feed(self, holder: Holder) -> Feed:
        batch, suppliers = self.batch, [self.intakes[name] for name in self.lineage.suppliers]
        feed = Feed(
            deliveries=sorted(d for intake in suppliers for d in intake.feed.deliveries),
            gone=together([intake.gone for intake in suppliers], ["_record", "__delivery"]),
        )
        dropped = sum(records.count for records in self.dropped.values())
        feed.settled = {
            "suspended": dropped,
            "unchanged": sum(i.counts.unchanged for i in suppliers),
        }
        derived = self.derived
        if holder.covered < min(kept.covered for kept in self.kept.values()):
            since = f"_record >= {(holder.covered + 1) * PER_DELIVERY}"
            derived = self._derive({name: self._stored(name).where(since) for name in self.fresh})
            listed = f"SELECT DISTINCT {sql.delivery_of('r')} FROM {derived} AS r ORDER BY 1"
            feed.deliveries = [d for (d,) in batch.session.rows(listed)] if derived else []
        if holder.covered:
            feed.revoked = self.revoked
        replayed = Work()
        if batch.options.replay is not None:
            held = batch.table(QUARANTINE).where(holder.own)
            origins = Work(f"(SELECT {sql.origin_of('q')} AS _record FROM {held} AS q)", held.count)
            again = self._derive({name: self._stored(name).among(origins) for name in self.fresh})
            feed.again = replayed = batch.keep("replayed", again.among(held).without(self.revised))
        feed.records = together(
            [derived, self.revised if holder.covered else Work(), replayed], self.columns
        )
        if getattr(holder.table, "snapshot", False):
            self._as_snapshots(feed, suppliers)
        return feed

    def _as_snapshots(self, feed: Feed, suppliers: list[Intake]) -> None:
        """A snapshot needs each file whole, its unchanged records too."""
        whole = {
            intake.holder.source.name: intake.delivered.without(
                intake.rejections, intake.feed.again
            )
            for intake in suppliers
        }
        derived = self._derive(whole)
        lost = [
            *self._dropped(whole, derived).values(),
            *(intake.rejections for intake in suppliers),
        ]
        if lost_records := together(lost, ["_record"]):
            listed = f"SELECT DISTINCT {sql.delivery_of('r')} FROM {lost_records} AS r"
            feed.incomplete = {delivery for (delivery,) in self.batch.session.rows(listed)}
        earlier = feed.records.where(f"_record < {min(feed.deliveries, default=0) * PER_DELIVERY}")
        is_replay = not feed.deliveries
        feed.again = self.batch.keep("again", feed.records if is_replay else earlier)
        feed.records = together([derived, feed.again], self.columns)
        feed.previous = {d: p for intake in suppliers for d, p in intake.feed.previous.items()}
        feed.gone, feed.settled["unchanged"] = Work(), 0

    def _stored(self, name: str) -> Work:
        return self.batch.table(self.kept[name].records)

    def _changed(self, name: str) -> Work:
        kept, batch = self.kept[name], self.batch
        return together(
            [batch.added_to(kept.records), batch.retired_from(kept.records)], list(kept.columns)
        )

    def _affected(self) -> Supplied:
        """The earlier records that may join a row that this batch has added or withdrawn."""
        affected = {}
        for name in self.lineage.suppliers:
            tests = []
            for lookup in self.lineage.lookups:
                if (changed := self._changed(lookup.source)) and lookup.supplier in (None, name):
                    on = (
                        sql.equal("c", "r", lookup.columns, lookup.supplier_columns)
                        if lookup.supplier
                        else "TRUE"
                    )
                    tests.append(f"EXISTS (SELECT 1 FROM {changed} AS c WHERE {on})")
            if tests and self.batch.size_before(self.kept[name].records):
                earlier = self._stored(name).where(
                    f"_batch <> {self.batch.id} AND {sql.either(tests)}"
                )
                affected[name] = self.batch.keep("affected", earlier)
        return affected

    def _select(self, text: str, supplied: Supplied, as_before: bool) -> str:
        """The Query's SQL over these records, with our names for its columns."""
        relations = {
            f"__records_{name}": supplied.get(name)
            or f"(SELECT * FROM {self.kept[name].records} WHERE FALSE)"
            for name in self.lineage.suppliers
        }
        for number, lookup in enumerate(self.lineage.lookups):
            relations[f"__lookup_{number}"] = self._visible(lookup, relations, as_before)
        defined = ", ".join(
            f"{sql.quote(name)} AS (SELECT * FROM {rows} AS r)" for name, rows in relations.items()
        )
        return f"(WITH {defined} SELECT * FROM ({text}) AS q ({sql.names([*self.columns, '__branch'])}))"

    def _visible(self, lookup: Lookup, relations: dict[str, Work | str], as_before: bool) -> str:
        """A joined source's rows: of those that share a key, the ones from the latest file."""
        kept = self.kept[lookup.source]
        rows = Work(kept.records, 1)
        if as_before:
            earlier = rows.where(f"_batch <> {self.batch.id}")
            rows = together([earlier, self.batch.retired_from(kept.records)], kept.record_columns)
        if lookup.supplier:
            on = sql.equal("r", "s", lookup.columns, lookup.supplier_columns)
            rows = rows.where(
                f"EXISTS (SELECT 1 FROM {relations[f'__records_{lookup.supplier}']} AS s WHERE {on})"
            )
        if not (key := lookup.columns or kept.named_by):
            return str(rows)
        latest = f"max({sql.delivery_of('r')}) OVER (PARTITION BY {sql.names(key)})"
        return f"""(
            SELECT * FROM (SELECT r.*, {latest} AS __latest FROM {rows} AS r) AS r
            WHERE {sql.delivery_of("r")} = __latest OR {sql.any_null(key)}
        )"""

    def _derive(self, supplied: Supplied, *, as_before: bool = False) -> Work:
        if not any(supplied.values()):
            return Work()
        lineage, names = self.lineage, sql.names(self.query.columns)
        typed = {c: f"CAST({sql.quote(c)} AS {kind})" for c, kind in self.query.columns.items()}
        rows = f"(SELECT {sql.selecting(typed)}, _record, _severity, __branch FROM {self._select(lineage.sql, supplied, as_before)} AS q)"
        if lineage.is_distinct:
            rows = f"""(
                SELECT {names}, min(_record) AS _record, max(_severity) AS _severity,
                       min_by(__branch, _record) AS __branch
                FROM {rows} AS q GROUP BY {names}, {sql.delivery_of("q")}
            )"""
        part = (
            f"row_number() OVER (PARTITION BY _record ORDER BY __branch, {names}) - 1"
            if lineage.expands
            else "__branch"
        )
        derived = self.batch.scratch(
            "derived",
            f"SELECT {names}, _record + {part} AS _record, _severity, {part} AS __part FROM {rows} AS q",
        )
        if derived and not as_before and (lineage.unfiltered or lineage.expands):
            self._halt_if_multiplied(derived)
        return derived

    def _halt_if_multiplied(self, derived: Work) -> None:
        if self.lineage.expands:
            multiplied = (
                f"SELECT _record - __part AS _record FROM {derived} WHERE __part = {PER_LINE}"
            )
            message = f"It makes more than {PER_LINE} rows of this one record."
        else:
            multiplied = f"SELECT _record FROM {derived} GROUP BY _record HAVING count(*) > 1"
            message = (
                "A join finds several rows for this record, which would count it more than once. "
                "Mend the joined file, or join on its whole key."
            )
        failures = self._failures(Work(f"({multiplied})", 1), "JoinMultiplied", "halt", message)
        self.batch.findings.log(self.place, failures)

    def _dropped(self, supplied: Supplied, derived: Work) -> Supplied:
        """The records that a join loses. Those that a WHERE leaves out are not lost."""
        if not self.lineage.unfiltered or not any(supplied.values()):
            return {}
        joined = Work(self._select(self.lineage.unfiltered, supplied, False), 1)
        if self.lineage.unfiltered == self.lineage.sql and not self.lineage.is_distinct:
            joined = Work(
                f"(SELECT _record - __part AS _record FROM {derived} AS d)", derived.count
            )
        return {
            name: self.batch.keep("dropped", rows.without(joined))
            for name, rows in supplied.items()
        }

    def _difference(self, one: Work, other: Work) -> Work:
        if not one or not other:
            return one
        same = f"o._record = r._record AND {sql.alike('o', 'r', self.query.columns)}"
        return self.batch.keep(
            "revised", one.where(f"NOT EXISTS (SELECT 1 FROM {other} AS o WHERE {same})")
        )

    def _suspend(self, dropped: Supplied, held: Work) -> None:
        message = f"A join of {self.query.name} finds no row for it: the record waits in suspense."
        for name, records in dropped.items():
            if records := records.without(held):
                failures = self._failures(
                    records, "KeyNotFound", "suspend", message, self.kept[name]
                )
                self.batch.findings.log(self.place, failures)
                texts = waiting.as_text(records, self.kept[name])
                waiting.hold(SUSPENSE, self.batch, self.waiter, failures, texts)

    def _failures(
        self, records: Work, reason: str, action: str, message: str, kept: Holder | None = None
    ) -> Work:
        return self.batch.scratch(
            "joins",
            f"""
            SELECT {(kept or self.waiter).naming("r")}, {sql.literal(f"{self.query.name}.joins")} AS screen,
                   CAST(NULL AS VARCHAR) AS column_name, '{reason}' AS reason,
                   CAST(NULL AS VARCHAR) AS value, '{action}' AS action, {sql.literal(message)} AS message
            FROM {records} AS r
            """,
        )
