"""Decide between claims that give a unique value, or a level of a hierarchy, two meanings."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.loading.batch import Batch
from warehouse.loading.holder import Holder
from warehouse.loading.uniqueness import Dependency, dependencies
from warehouse.loading.work import Work, together


class Disputes:
    """Of two claims the older wins. `rows` are those that stand, and `records` those that arrive.

    A batch's files are heard one by one, as if each had had a load of its own.
    """

    def __init__(self, batch: Batch, holder: Holder, records: Work, rows: Work) -> None:
        self.batch, self.holder, self.dependencies = batch, holder, dependencies(holder)
        table = holder.table
        self.is_partial = isinstance(table, Dimension) and table.partial
        self.is_snapshot = isinstance(table, Dimension) and table.snapshot
        named = (column for d in self.dependencies for column in (*d.columns, *d.determined))
        marks = table.deleted_when if table else ()
        self.columns = list(dict.fromkeys(["_record", *holder.identity, *named, *marks]))
        self.records, self.rows, self.stored = self._concerned(records, rows)

    def failures(self) -> Work:
        """A failure for each record that loses, with its dependency's action."""
        batch, tolerated, rejected = self.batch, Work(), Work()
        strict = [d for d in self.dependencies if d.action in ("reject", "halt")]
        for earlier, own in self._turns():
            earlier = batch.keep("earlier", earlier.without(rejected))
            # A rejected record leaves its key's old value standing, which may conflict in turn.
            while lost := self._first_losers(strict, own.without(rejected), earlier):
                rejected = batch.keep("rejected", together([rejected, lost]))
            for dependency in (d for d in self.dependencies if d not in strict):
                if lost := self._losers(dependency, own.without(rejected), earlier):
                    tolerated = batch.keep("tolerated", together([tolerated, lost]))
        return together([rejected, tolerated])

    def _concerned(self, records: Work, rows: Work) -> tuple[Work, Work, Work]:
        """The few records, rows and stored records that have a part in some dispute."""
        batch, key = self.batch, self.holder.key or ("_record",)
        claims, owners = [], []
        for dependency in self.dependencies if records else ():
            columns, meaning = dependency.columns, f"hash({sql.names(dependency.determined)})"
            stated = records.where(f"NOT {sql.any_null(columns, 'r')}")
            everyone = sql.union([stated, rows.matching(stated, columns)], self.columns)
            is_disputed = f"""hash({sql.names(columns)}) IN (
                SELECT hash({sql.names(columns)}) FROM {everyone} AS r
                GROUP BY 1 HAVING min({meaning}) <> max({meaning})
            )"""
            claims.append(batch.keep("disputed", stated.where(is_disputed), self.columns))
            owners.append(batch.keep("owners", rows.matching(claims[-1], columns), self.columns))
        keys = together([*claims, *owners], key)
        stored = self.holder.stored(batch) if self.holder.key else Work()
        records, stored = (
            batch.keep("concerned", some.matching(keys, key), self.columns)
            for some in (records, stored)
        )
        return records, together(owners), stored

    def _turns(self) -> list[tuple[Work, Work]]:
        """For each file, the records before it and its own. The last snapshot speaks for all."""
        records, delivery = self.records, sql.delivery_of("r")
        if not records or self.is_snapshot:
            return [(Work(), records)] if records else []
        listed = self.batch.session.rows(
            f"SELECT DISTINCT {delivery} FROM {records} AS r ORDER BY 1"
        )
        return [
            (records.where(f"{delivery} < {number}"), records.where(f"{delivery} = {number}"))
            for (number,) in listed
        ]

    def _first_losers(self, strict: list[Dependency], records: Work, earlier: Work) -> Work:
        return next(filter(None, (self._losers(d, records, earlier) for d in strict)), Work())

    def _losers(self, dependency: Dependency, records: Work, earlier: Work) -> Work:
        """As failures, the records of one file that would leave a value with two meanings."""
        holder, columns, determined = self.holder, dependency.columns, dependency.determined
        has_value = f"NOT {sql.any_null(columns, 'r')}"
        rows = together([self.rows, earlier])
        if holder.key:
            if self.is_partial:
                records, earlier = records.where(has_value), earlier.where(has_value)
            rows, records = self._standing([*columns, *determined], records, earlier)
        claims = [
            f"(SELECT r.*, {is_new} AS __is_new FROM {claimants} AS r WHERE {has_value})"
            for claimants, is_new in ((rows, "FALSE"), (records, "TRUE"))
            if claimants
        ]
        meaning, label = f"coalesce({sql.as_text(determined, 'r')}, '')", ", ".join(columns)
        owner = "'another record'" if determined == ("_record",) else "'''' || r.__first || ''''"
        return self.batch.scratch(
            "conflicts",
            f"""
            WITH judged AS (
                SELECT r.*, first_value({meaning}) OVER (
                    PARTITION BY {sql.names(columns)} ORDER BY __is_new, _record
                ) AS __first
                FROM {sql.union(claims)} AS r
            )
            SELECT {holder.naming("r")}, {sql.literal(holder.screen("duplicate_keys"))} AS screen,
                   {sql.literal(label)} AS column_name, 'KeyDuplicate' AS reason,
                   {sql.as_text(columns, "r")} AS value, '{dependency.action}' AS action,
                   {sql.literal(f"{label} '")} || {sql.as_text(columns, "r")}
                       || {sql.literal(f"' {dependency.complaint} ")} || {owner} || '.' AS message
            FROM judged AS r WHERE r.__is_new AND {meaning} <> r.__first
            """,
        )

    def _standing(self, claim: list[str], records: Work, earlier: Work) -> tuple[Work, Work]:
        """The old claims that one file's records leave as they are, and its new ones."""
        holder, is_live = self.holder, f"NOT {self.holder.is_deletion('r')}"
        said = self._last_words(earlier, [self.stored])
        rows = together([self.rows.unmatched(said, holder.key), said.where(is_live)])
        last = self._last_words(records, [self.stored, earlier])
        is_kept = f"{sql.alike('n', 'r', claim)} AND NOT {holder.is_deletion('n')}"
        is_changed = f"{sql.equal('n', 'r', holder.key)} AND NOT ({is_kept})"
        rows = rows.where(f"NOT EXISTS (SELECT 1 FROM {last} AS n WHERE {is_changed})")
        return rows, last.where(is_live)

    def _last_words(self, records: Work, others: list[Work]) -> Work:
        """Those of these records that none of their key overrules, here or among the others."""
        holder = self.holder
        latest = sql.qualified([*holder.identity[len(holder.key) :], "_record"])
        order = ", ".join(f"{column} DESC" for column in latest)
        return records.among(together([records, *others]).first_of_each(holder.key, order))
