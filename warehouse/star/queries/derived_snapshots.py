"""Feed a snapshot from a Query: each new file whole, and what has changed in earlier ones."""

from warehouse import sql
from warehouse.log.work import Work, together
from warehouse.pipeline.feed import Feed
from warehouse.pipeline.intake import Intake
from warehouse.quality.waiting import QUARANTINE
from warehouse.records import PER_DELIVERY
from warehouse.star.dimensions.latecomers import passed_over
from warehouse.star.holder import Holder
from warehouse.star.queries.querying import Runner, Supplied


class DerivedSnapshots:
    def __init__(self, runner: Runner, suppliers: dict[str, Intake], holder: Holder) -> None:
        self.batch, self.runner, self.suppliers = runner.batch, runner, suppliers
        self.holder = holder
        self.passes_key_on = set(holder.key) <= runner.lineage.passed_on

    def fill(self, feed: Feed, excluded: list[Work]) -> None:
        """`excluded` are earlier source records that WHERE leaves out, now that they are joined."""
        batch, holder, runner = self.batch, self.holder, self.runner
        whole = self._whole(feed)
        derived = runner.derive(whole)
        feed.underived = self._underived([*runner.dropped(whole, derived).values()])
        if set(holder.identity) <= runner.lineage.passed_on:
            revoked = [feed.revoked, *(passed_over(holder, records) for records in excluded)]
            feed.revoked = batch.keep("revoked", together(revoked, ["_record", *holder.identity]))
        earlier = feed.records
        if feed.deliveries:
            earlier = earlier.where(f"_record < {feed.deliveries[0] * PER_DELIVERY}")
        others = self._other_listings(feed.revoked).without(earlier, holder.stored(batch))
        earlier = together([earlier, others], runner.columns)
        if batch.options.replay is not None:
            held = runner.derive_again(batch.table(QUARANTINE).where(holder.own))
            earlier = together([earlier, held.without(earlier)], runner.columns)
        feed.again = batch.keep("again", earlier)
        feed.records = together([derived, feed.again], runner.columns)
        feed.previous = {d: p for i in self.suppliers.values() for d, p in i.feed.previous.items()}
        feed.settled["unchanged"] = 0

    def _whole(self, feed: Feed) -> Supplied:
        """Every accepted record of the feed's files, unchanged ones too."""
        whole = {
            name: intake.delivered.without(intake.rejections, intake.feed.again)
            for name, intake in self.suppliers.items()
        }
        new = (intake.feed.deliveries for intake in self.suppliers.values())
        if missed := set(feed.deliveries).difference(*new):
            is_missed = f"{sql.delivery_of('r')} IN ({sql.literals(missed)})"
            for name, stored in self.runner.stored(lambda r: r.where(is_missed)).items():
                whole[name] = together([whole[name], stored], self.runner.kept[name].record_columns)
        return whole

    def _underived(self, dropped: list[Work]) -> Work:
        holder = self.holder
        lost = dropped + [i.delivered.among(i.rejections) for i in self.suppliers.values()]
        if self.passes_key_on or not any(lost):
            return self.batch.keep("underived", together(lost, ["_record", *holder.key]))
        unknown = sql.selecting(sql.nulls({c: holder.columns[c] for c in holder.key}))
        listed = f"SELECT _record, {unknown} FROM {together(lost, ['_record'])} AS r"
        return self.batch.scratch("underived", listed)

    def _other_listings(self, revoked: Work) -> Work:
        """What the same files give for these records' keys, on other lines."""
        if not revoked:
            return Work()
        key = self.holder.key
        lines = self.runner.stored(lambda r: r.in_files_of(revoked))
        if self.passes_key_on:
            lines = {name: rows.matching(revoked, key) for name, rows in lines.items()}
        same = f"{sql.equal('o', 'r', key)} AND {sql.delivery_of('o')} = {sql.delivery_of('r')}"
        is_listed = f"EXISTS (SELECT 1 FROM {revoked} AS o WHERE {same})"
        return self.runner.derive(lines).where(is_listed)
