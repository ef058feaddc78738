"""Decide between claims that give a unique value, or a level of a hierarchy, two meanings."""

from dataclasses import dataclass

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.log.work import Work, together
from warehouse.pipeline.batch import Batch
from warehouse.quality.uniqueness import Dependency
from warehouse.star.holder import Holder

STRICT = ("reject", "halt")
IS_STRICT = f"action IN ({sql.literals(STRICT)})"


@dataclass(frozen=True)
class Case:
    """The `records` that arrive, the `rows` whose claims stand, and the records `stored` before."""

    records: Work
    rows: dict[Dependency, Work]
    stored: Work


class Disputes:
    """Of two claims the older wins. Each file is judged as if it had had a load of its own.

    An `unsettled` key gives up no claim, since it is not known which of its records will stand.
    """

    def __init__(
        self, batch: Batch, holder: Holder, dependencies: list[Dependency], unsettled: Work
    ) -> None:
        self.batch, self.holder, self.dependencies = batch, holder, dependencies
        self.unsettled = unsettled
        table = holder.table
        self.is_partial = isinstance(table, Dimension) and table.partial
        self.is_snapshot = isinstance(table, Dimension) and table.snapshot
        self.key = holder.key or ("_record",)
        named = (column for d in dependencies for column in (*d.columns, *d.determined))
        marks = table.deleted_when if table else ()
        self.columns = list(dict.fromkeys(["_record", *holder.identity, *named, *marks]))

    def failures(self, records: Work, rows: Work) -> Work:
        """A failure for each record that loses, with its dependency's action."""
        stored = self.holder.stored(self.batch) if self.holder.key else Work()
        return self._hear(Case(records, dict.fromkeys(self.dependencies, rows), stored))

    def within_files(self, records: Work, accepted: Work) -> Work:
        """The failures of snapshots, each judged alone: what most of its records say wins.

        Before that come those `accepted` earlier, each numbered as a line of the snapshot.
        """
        lost, delivery = Work(), sql.delivery_of("r")
        for dependency in self.dependencies if records else ():
            live = records.without(lost.where(IS_STRICT)).where(self._is_live("r"))
            value = f"{delivery}, {sql.names(dependency.columns)}"
            disputed = self._disputed(dependency, live, accepted, value)
            votes = f"count(*) OVER (PARTITION BY {value}, {sql.names(dependency.determined)})"
            older = together([accepted.matching(disputed, dependency.columns)], self.columns)
            claims = [
                disputed.select(f"r.*, TRUE AS __is_new, {votes} AS __votes"),
                older.select("r.*, FALSE AS __is_new, 0 AS __votes"),
            ]
            found = self._conflicts(dependency, together(claims), value, "__is_new, __votes DESC")
            lost = together([lost, found])
        return lost

    def _hear(self, case: Case) -> Work:
        """Hear the files by halves, so that those without a dispute are dismissed together."""
        if not case.records or not (case := self._narrowed(case)).records:
            return Work()
        delivery = sql.delivery_of("r")
        [(first, last)] = self.batch.session.rows(
            f"SELECT min({delivery}), max({delivery}) FROM {case.records} AS r"
        )
        if first == last or self.is_snapshot:  # The last snapshot speaks for all.
            return self._judge(case)
        is_earlier = f"{delivery} <= {(first + last) // 2}"
        earlier, later = case.records.where(is_earlier), case.records.where(f"NOT {is_earlier}")
        lost = self._hear(Case(earlier, case.rows, case.stored))
        accepted = earlier.without(lost.where(IS_STRICT))
        rows = {d: self._after(d, case, accepted) for d in case.rows}
        stored = together([case.stored, accepted]) if self.holder.key else Work()
        return self.batch.keep("lost", together([lost, self._hear(Case(later, rows, stored))]))

    def _narrowed(self, case: Case) -> Case:
        """The few records, rows and stored records that have a part in some dispute."""
        batch, claims, owners = self.batch, [], {}
        for dependency, rows in case.rows.items():
            columns = dependency.columns
            if disputed := self._disputed(dependency, case.records, rows, sql.names(columns)):
                claims.append(disputed)
                owners[dependency] = self._owners(
                    dependency, rows.matching(disputed, columns), case
                )
        keys = together([*claims, *owners.values()], self.key)
        records = batch.keep("concerned", case.records.matching(keys, self.key), self.columns)
        stored = batch.keep("concerned", case.stored.matching(records, self.key), self.columns)
        return Case(records, owners, stored)

    def _disputed(self, dependency: Dependency, records: Work, rows: Work, value: str) -> Work:
        """The records that claim a `value` to which they and the rows give several meanings."""
        columns, meaning = dependency.columns, f"hash({sql.names(dependency.determined)})"
        stated = records.where(f"NOT {sql.any_null(columns, 'r')}")
        everyone = sql.union([stated, rows.matching(stated, columns)], self.columns)
        is_disputed = f"""hash({value}) IN (
            SELECT hash({value}) FROM {everyone} AS r
            GROUP BY 1 HAVING min({meaning}) <> max({meaning})
        )"""
        return self.batch.keep("disputed", stated.where(is_disputed), self.columns)

    def _owners(self, dependency: Dependency, rows: Work, case: Case) -> Work:
        """Of the rows that no record can change, the oldest with each claim speaks for the rest."""
        rows = self.batch.keep("owners", rows, self.columns)
        if dependency.determined == self.key or not rows:
            return rows
        claim = (*dependency.columns, *dependency.determined)
        firm = rows.unmatched(case.records, self.key).first_of_each(claim, "_record")
        changeable = rows.matching(case.records, self.key)
        return self.batch.keep("owners", together([firm, changeable], self.columns))

    def _after(self, dependency: Dependency, case: Case, accepted: Work) -> Work:
        """The rows that stand once these records are loaded."""
        rows, key = case.rows[dependency], self.holder.key
        if key:
            said = self._last_words(dependency, accepted, case.stored)
            rows, accepted = (
                rows.unmatched(said.unmatched(self.unsettled, key), key),
                said.where(self._is_live("r")),
            )
        return self.batch.keep("standing", together([rows, accepted]))

    def _judge(self, case: Case) -> Work:
        """The failures of one file."""
        strict, rejected = [d for d in case.rows if d.action in STRICT], Work()
        # A rejected record leaves its key's old value standing, which may conflict in turn.
        while lost := next(filter(None, (self._losers(d, case, rejected) for d in strict)), None):
            rejected = self.batch.keep("rejected", together([rejected, lost])) if rejected else lost
        tolerated = [self._losers(d, case, rejected) for d in case.rows if d not in strict]
        return together([rejected, *tolerated])

    def _losers(self, dependency: Dependency, case: Case, rejected: Work) -> Work:
        """As failures, the records that would leave a value with two meanings."""
        holder, columns, determined = self.holder, dependency.columns, dependency.determined
        rows, records = case.rows[dependency], case.records.without(rejected)
        if holder.key:
            last = self._last_words(dependency, records, case.stored)
            settled = last.unmatched(self.unsettled, holder.key)
            is_kept = f"{sql.alike('n', 'r', [*columns, *determined])} AND {self._is_live('n')}"
            is_changed = f"{sql.equal('n', 'r', holder.key)} AND NOT ({is_kept})"
            rows = rows.where(f"NOT EXISTS (SELECT 1 FROM {settled} AS n WHERE {is_changed})")
            records = last.where(self._is_live("r"))
        claims = together(
            [rows.select("r.*, FALSE AS __is_new"), records.select("r.*, TRUE AS __is_new")]
        )
        claims = claims.where(f"NOT {sql.any_null(columns, 'r')}")
        return self._conflicts(dependency, claims, sql.names(columns), "__is_new")

    def _conflicts(self, dependency: Dependency, claims: Work, value: str, rank: str) -> Work:
        """As failures, the new claims to a `value` that disagree with the first by `rank`."""
        if not claims:
            return Work()
        holder, columns, determined = self.holder, dependency.columns, dependency.determined
        meaning, label = f"coalesce({sql.as_text(determined, 'r')}, '')", ", ".join(columns)
        owner = "'another record'" if determined == ("_record",) else "'''' || r.__first || ''''"
        return self.batch.scratch(
            "conflicts",
            f"""
            WITH judged AS (
                SELECT r.*, first_value({meaning}) OVER (
                    PARTITION BY {value} ORDER BY {rank}, _record
                ) AS __first
                FROM {claims} AS r
            )
            SELECT {holder.naming("r")}, {sql.literal(holder.screen("duplicate_keys"))} AS screen,
                   {sql.literal(label)} AS column_name, 'KeyDuplicate' AS reason,
                   {sql.as_text(columns, "r")} AS value, '{dependency.action}' AS action,
                   {sql.literal(f"{label} '")} || {sql.as_text(columns, "r")}
                       || {sql.literal(f"' {dependency.complaint} ")} || {owner} || '.' AS message
            FROM judged AS r WHERE r.__is_new AND {meaning} <> r.__first
            """,
        )

    def _last_words(self, dependency: Dependency, records: Work, stored: Work) -> Work:
        """Those of these records that no other of their key, here or stored, surely overrules."""
        holder = self.holder
        if self.is_partial:
            records = records.where(f"NOT {sql.any_null(dependency.columns, 'r')}")
        latest = sql.qualified([*holder.identity[len(holder.key) :], "_record"])
        order = ", ".join(f"{column} DESC" for column in latest)
        last = together([records, stored]).first_of_each(holder.key, order)
        return records.among(last, records.matching(self.unsettled, holder.key))

    def _is_live(self, alias: str) -> str:
        return f"NOT {self.holder.is_deletion(alias)}"
