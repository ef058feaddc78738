"""Load a dimension: store its records, and derive again the versions of each member they touch."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.loading import snapshots, waiting
from warehouse.loading.batch import Batch
from warehouse.loading.findings import COLUMNS
from warehouse.loading.holder import Holder
from warehouse.loading.intake import Intake
from warehouse.loading.members import END
from warehouse.loading.moves import move_rows
from warehouse.loading.placing import Placing
from warehouse.loading.references import Lookup, turned_away
from warehouse.loading.resolution import drop_aliases, resolve
from warehouse.loading.versions import only_versions, versions
from warehouse.loading.volume import judge_volume
from warehouse.loading.waiting import SUSPENSE
from warehouse.loading.work import Work, is_in, together


class DimensionLoad:
    def __init__(self, batch: Batch, holder: Holder, intake: Intake, lookups: list[Lookup]) -> None:
        assert isinstance(holder.table, Dimension)
        self.batch, self.holder, self.intake, self.lookups = batch, holder, intake, lookups
        self.dimension, self.counts = holder.table, intake.counts
        self.surrogate = self.dimension.surrogate_key

    def prepare(self) -> None:
        """Decide which versions enter and leave, and hold a place for parents that they lack."""
        batch, holder = self.batch, self.holder
        self._store()
        admitted = self._admit()
        touched = together([admitted, *self.intake.withdrawals.withdrawn], holder.key)
        displaced = [resolve(batch, holder), drop_aliases(batch, holder, admitted)]
        entering = self._derive(touched, displaced) if touched else Work()
        batch.displaced[holder.name] = together(displaced, ["member_key", "is_void"])
        self.placing = Placing(batch, holder, self.lookups, entering)
        self.placing.hold_places()

    def place(self) -> None:
        self.placing.insert()
        self.counts.flagged += self.placing.flagged
        self.counts.moved += move_rows(self.batch, self.holder, self.lookups)

    def _store(self) -> None:
        batch, holder, intake = self.batch, self.holder, self.intake
        gone = batch.retired_from(holder.records)
        intake.records = judge_volume(batch, holder, intake.records, gone)
        records = intake.records
        if self.dimension.snapshot:
            snapshots.Snapshots(batch, holder, intake).store()
            records = records.among(intake.feed.again)
        if records:
            own = {column: f"r.{sql.quote(column)}" for column in holder.record_columns}
            own["_removed"], origin = holder.is_deletion("r"), f"{records} AS r"
            own["_at"] = snapshots.time_of(batch, holder, "r") if holder.timed_by else "d.instant"
            if not holder.timed_by:
                origin += f" JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of('r')}"
            self.counts.loaded += batch.add(holder.records, own, origin)
        if departed := intake.withdrawals.departed:
            latest = snapshots.last_known(
                holder, batch.table(holder.records).matching(departed, holder.key)
            )
            members = f"""(
                SELECT k.*, g.__delivery, d.instant AS __instant FROM {latest} AS k
                JOIN {departed} AS g ON g._record = k._record AND NOT k._removed
                JOIN ledger.delivery AS d ON d.delivery_id = g.__delivery
            )"""
            at = snapshots.not_before_last("k.__instant")
            self.counts.deleted += snapshots.add_removals(
                batch, holder, Work(members, 1), "k.__delivery", at
            )

    def _admit(self) -> Work:
        """Screen new and waiting records' references, and return those that count from now on."""
        batch, holder = self.batch, self.holder
        new = batch.added_to(holder.records)
        held = waiting.waiting_in(SUSPENSE, batch, holder)
        if lapsed := batch.keep("lapsed", waiting.overtaken(held.where("_listed"), new, holder)):
            batch.retire(SUSPENSE, f"{holder.own} AND {is_in(lapsed)}", "corrected")
            columns = [column for column in batch.state.layouts[SUSPENSE] if column != "_batch"]
            batch.copy(SUSPENSE, lapsed, columns, _listed="FALSE")
        held = held.where("_listed").without(lapsed)
        candidates = together([new, batch.table(holder.records).among(held)])
        live = candidates.where("NOT _removed") if holder.can_delete else candidates
        turned = turned_away(self.lookups, live, ("suspend",))
        suspended = [misses for _, misses in turned]
        failures = [lookup.failures(misses.without(held), Work()) for lookup, misses in turned]
        for (lookup, _), found in zip(turned, failures, strict=True):
            batch.findings.log(lookup.place, found)
        if held:
            is_released = f"{holder.own} AND {is_in(held.without(*suspended))}"
            self.counts.released += batch.retire(SUSPENSE, is_released, "released")
        texts = waiting.as_text(new, holder)
        count = waiting.hold(SUSPENSE, batch, holder, together(failures, list(COLUMNS)), texts)
        self.counts.loaded -= count
        self.counts.suspended += count
        live = live.without(*suspended)
        for lookup in self.lookups:
            misses = lookup.misses(lookup.stated(live), candidates=live)
            batch.findings.log(lookup.place, lookup.failures(misses, self.intake.faults))
        return candidates.without(*suspended)

    def _derive(self, touched: Work, displaced: list[Work]) -> Work:
        """Retire the versions that change, and return the rows that enter."""
        batch, holder, key = self.batch, self.holder, self.holder.key
        records = batch.table(holder.records).without(batch.table(SUSPENSE).where(holder.own))
        if batch.size_before(holder.records):
            records = records.matching(touched, key)
        listed = sql.names(key)
        several = batch.scratch(
            "several", f"SELECT {listed} FROM {records} AS r GROUP BY {listed} HAVING count(*) > 1"
        )
        derived = Work(f"({only_versions(holder, records)})", records.count)
        if several:
            single = records.where(
                f"NOT EXISTS (SELECT 1 FROM {several} AS s WHERE {sql.equal('s', 'r', key)})"
            )
            sorted_out = batch.scratch("versions", versions(holder, records.matching(several, key)))
            derived = Work(
                sql.union([f"({only_versions(holder, single)})", sorted_out]), records.count
            )
        old = Work()
        if batch.size_before(holder.presented) or batch.counts[holder.name].placeholders:
            old = batch.keep("old", batch.table(holder.presented).matching(touched, key))
        if not old:
            first = batch.state.last(holder.name)
            entering = batch.scratch(
                "entering", self._rows(derived, f"{first} + row_number() OVER (ORDER BY r._record)")
            )
            batch.state.take(holder.name, entering.count)
            return entering
        return self._replace(old, derived, displaced)

    def _replace(self, old: Work, derived: Work, displaced: list[Work]) -> Work:
        """Each old version's key goes to the new version in which its first record lies."""
        batch, holder, surrogate = self.batch, self.holder, self.surrogate
        first = batch.state.last(holder.name)
        derived = batch.keep("derived", derived)
        matched = f"""(
            SELECT v.*, heirs.member_key AS __heir
            FROM {derived} AS v
            LEFT JOIN (
                SELECT v._record, min_by(o.{surrogate}, o._since) AS member_key
                FROM {derived} AS v JOIN {old} AS o
                  ON {sql.equal("o", "v", holder.key)} AND o._since >= v.__from AND o._since < v.__to
                GROUP BY v._record
            ) AS heirs ON heirs._record = v._record
        )"""
        fresh = f"{first} + row_number() OVER (PARTITION BY r.__heir IS NULL ORDER BY r._record)"
        new = batch.scratch(
            "keyed", self._rows(Work(matched, 1), f"coalesce(r.__heir, {fresh})", old)
        )
        batch.state.take(holder.name, batch.count(new.where(f"{surrogate} > {first}")))
        compared = [c for c in batch.state.layouts[holder.presented] if c not in self._not_compared]
        outcome = batch.scratch(
            "outcome",
            f"""
            SELECT o.{surrogate} AS member_key,
                   CASE WHEN n.{surrogate} IS NULL THEN 'merged'
                        WHEN o.is_placeholder THEN 'filled'
                        WHEN NOT ({sql.alike("o", "n", compared)}) THEN 'changed' END AS reason,
                   n.{surrogate} IS NULL OR o.is_placeholder AS is_void,
                   NOT ({sql.alike("o", "n", ["valid_from", "valid_to"])}) AS is_displaced
            FROM {old} AS o LEFT JOIN {new} AS n ON n.{surrogate} = o.{surrogate}
            """,
        )
        for (reason,) in batch.session.rows(
            f"SELECT DISTINCT reason FROM {outcome} WHERE reason IS NOT NULL ORDER BY 1"
        ):
            picked = f"SELECT member_key FROM {outcome} WHERE reason = '{reason}'"
            batch.retire(holder.presented, f"{surrogate} IN ({picked})", reason)
        displaced.append(batch.keep("displaced", outcome.where("is_displaced")))
        return new.where(
            f"{surrogate} NOT IN (SELECT member_key FROM {outcome} WHERE reason IS NULL)"
        )

    @property
    def _not_compared(self) -> set[str]:
        return {*self.holder.roles, "audit_key", "_record", "_since", "_batch"}

    def _rows(self, derived: Work, surrogate: str, old: Work | None = None) -> str:
        """Derived versions as the table's rows. A key that is no longer declared is kept as it was."""
        holder = self.holder
        layout = self.batch.state.layouts[holder.presented]
        columns = {c: f"r.{sql.quote(c)}" for c in layout if c not in ("audit_key", "_batch")}
        columns |= sql.nulls(dict.fromkeys(holder.roles, "BIGINT")) | {
            self.surrogate: surrogate,
            "valid_from": "r.__from",
            "valid_to": "r.__to",
            "is_current": f"r.__to = {END}",
            "is_placeholder": "FALSE",
            "is_deleted": "r._removed",
        }
        undeclared = set(holder.roles) - {lookup.reference.key for lookup in self.lookups}
        if not old or not undeclared:
            return f"SELECT {sql.selecting(columns)} FROM {derived} AS r"
        columns |= {role: f"o.{sql.quote(role)}" for role in undeclared}
        return f"""
            SELECT {sql.selecting(columns)} FROM {derived} AS r
            LEFT JOIN {old} AS o ON o.{self.surrogate} = r.__heir
        """
