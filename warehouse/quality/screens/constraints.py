"""Check the staged star as if its constraints were switched back on.

Each check is a query for offenders, named as text, among what this batch has touched.
"""

from collections.abc import Iterator

from warehouse import progress, sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.fact import Bridge, Fact
from warehouse.log.clock import BEGINNING, END
from warehouse.log.relation import MANY, Relation, together
from warehouse.quality.batch import Batch, place_of
from warehouse.quality.findings import Failure
from warehouse.quality.screens import constraint_check, uniqueness
from warehouse.star.facts.groups import WEIGHT_TOLERANCE
from warehouse.star.references.members import IS_TIMELESS
from warehouse.star.target import Target

Check = tuple[str, str, str]
"""The error's reason, what is wrong with an offender, and the query."""


@progress.as_step("Checking {target.name}")
def check_constraints(batch: Batch, target: Target, waiting: Relation) -> None:
    """`waiting` are the records in suspense, of the keys that the batch has derived."""
    table = target.table
    assert table
    screen = target.screen(constraint_check(table))
    failures = [
        Failure(screen, "Unbalanced", "halt", message) for message in _imbalances(batch, target)
    ]
    for reason, fault, offenders in _Constraints(batch, target, waiting).checks():
        [(count, example)] = batch.session.rows(
            f"SELECT count(*), min(offender) FROM ({offenders}) AS o"
        )
        if count:
            message = f"{target.name}: {example!r} {fault}" + f" ({count - 1:,} more like it)" * (
                count > 1
            )
            failures.append(Failure(screen, reason, "halt", f"{message}.", record_id=example))
    batch.findings.report(place_of(target), failures)


def _imbalances(batch: Batch, target: Target) -> Iterator[str]:
    counts, name = batch.counts[target.name], target.presented
    if counts.read != counts.accounted_for or counts.loaded < 0:
        accounted = f"{counts.accounted_for:,} are accounted for"
        yield f"{target.name}: {counts.read:,} records were read, but {accounted}."
    expected = batch.table(name).count
    if (actual := batch.session.value(f"SELECT count(*) FROM {name}")) != expected:
        yield f"{target.name} has {actual:,} rows, but its changes add up to {expected:,}."


class _Constraints:
    def __init__(self, batch: Batch, target: Target, waiting: Relation) -> None:
        self.batch, self.target, self.waiting = batch, target, waiting
        self.rows, self.added = batch.table(target.presented), batch.added_to(target.presented)

    def checks(self) -> Iterator[Check]:
        table = self.target.table
        yield from self._foreign_keys()
        if isinstance(table, Dimension):
            yield from self._history(table)
        elif self.target.key and self.added:
            yield from self._unique(self.target.key, "is the key of several rows")
        if isinstance(table, Bridge) and table.weight:
            yield from self._weights(table, table.weight)
        for dependency in uniqueness.dependencies(self.target) if self.added else ():
            if dependency.action in ("reject", "halt"):
                yield self._dependency(dependency)

    def _touched(self, rows: Relation, columns: tuple[str, ...]) -> Relation:
        """The rows that share these columns with a row that was added or retired."""
        table = self.target.presented
        if not self.batch.size_before(table):
            return rows
        return rows.matching(
            together([self.added, self.batch.retired_from(table)], columns), columns
        )

    def _grown(self, columns: tuple[str, ...], condition: str) -> Relation:
        """The rows that meet a condition and whose key has gained more such rows than it lost."""
        batch, table = self.batch, self.target.presented
        rows, gained = self.rows.where(condition), self.added.where(condition)
        if not batch.size_before(table):
            return rows
        if lost := batch.retired_from(table).where(f"_batch <> {batch.id} AND ({condition})"):
            keys = f"SELECT {sql.names(columns)} FROM"
            gained = gained and batch.scratch(
                "gained", f"{keys} {gained} AS r EXCEPT ALL {keys} {lost} AS r"
            )
        return rows.within(gained, columns[0]).matching(gained, columns)

    def _unique(self, columns: tuple[str, ...], fault: str, among: str = "TRUE") -> Iterator[Check]:
        if not (grown := self._grown(columns, among)):
            return
        names = sql.names(columns)
        if hashes := self.batch.repeated(grown, f"hash({names})"):
            offenders = f"""
                SELECT {sql.as_text(columns)} AS offender FROM {grown} AS r
                WHERE hash({names}) IN (SELECT hashed FROM {hashes})
                GROUP BY {names} HAVING count(*) > 1
            """
            yield "KeyDuplicate", fault, offenders

    def _foreign_keys(self) -> Iterator[Check]:
        table = self.target.table
        assert table
        targets = {r.key: (r.dimension.table, r.dimension.surrogate_key) for r in table.references}
        targets |= dict.fromkeys(
            table.date_keys if isinstance(table, Fact) else (), ("dim_date", "date_key")
        )
        for column, (parent, key) in (targets | {"audit_key": ("dim_audit", "audit_key")}).items():
            name, members = sql.quote(column), f"presentation.{parent}"
            rows = [self._outside_range(name, members, key)]
            gone = self.batch.retired_from(members).unmatched(self.batch.added_to(members), [key])
            if lost := self.batch.materialize("lost", gone, [key]):
                rows.append(self.rows.where(f"{name} IN (SELECT {key} FROM {lost})"))
            if isinstance(table, Dimension):  # Members that no source delivered may have no parent.
                rows = [some.where(f"_record IS NOT NULL OR {name} IS NOT NULL") for some in rows]
            if any(rows):
                offenders = f"""
                    SELECT coalesce(CAST(r.{name} AS VARCHAR), 'NULL') AS offender
                    FROM {sql.union(rows, [column])} AS r
                    ANTI JOIN {members} AS p ON p.{key} = r.{name}
                """
                yield "KeyNotFound", f"in {column} is not a key of {parent}", offenders

    def _outside_range(self, column: str, parent: str, key: str) -> Relation:
        """The added rows, less those within the parent's range of keys, if that has no gap.

        A gap could hide behind a key that stands twice, but that fails the parent's own check.
        """
        if self.added.count < MANY:
            return self.added
        query = f"SELECT min({key}), max({key}), count(*) FROM {parent} WHERE {key} > 0"
        [(low, high, count)] = self.batch.session.rows(query)
        if not count or count != high - low + 1:
            return self.added
        return self.added.where(f"{column} IS NULL OR {column} NOT BETWEEN {low} AND {high}")

    def _history(self, dimension: Dimension) -> Iterator[Check]:
        key, surrogate = self.target.key, dimension.surrogate_key
        yield from self._unique((surrogate,), f"is the {surrogate} of several rows")
        if not (members := self._touched(self.rows.where(f"{surrogate} > 0"), key)):
            return
        is_current = f"{surrogate} > 0 AND is_current"
        yield from self._unique(key, "has several current versions", is_current)
        member = f"PARTITION BY {sql.names(key)} ORDER BY valid_from"
        offenders = f"""
            SELECT {sql.as_text(key)} AS offender FROM (
                SELECT r.*, lag(valid_to) OVER ({member}) AS __before,
                       lead(valid_from) OVER ({member}) AS __after,
                       bool_or(is_current) OVER (PARTITION BY {sql.names(key)}) AS __has_current
                FROM {members.where(f"NOT coalesce({IS_TIMELESS} AND is_current, FALSE)")} AS r
            ) AS r
            WHERE NOT coalesce(
                valid_from = coalesce(__before, {BEGINNING}) AND valid_to = coalesce(__after, {END})
                AND valid_from < valid_to AND __has_current, FALSE
            )
        """
        yield "BrokenHistory", "has versions that do not adjoin, or none that is current", offenders

    def _weights(self, bridge: Bridge, weight: str) -> Iterator[Check]:
        """Rows in suspense count: they have their weight, and will have their row."""
        group = tuple(bridge.group)
        waits = self.waiting.where("__outcome IS NULL").unmatched(self.rows, self.target.key)
        if rows := self._touched(together([self.rows, waits], [*group, weight]), group):
            offenders = f"""
                SELECT {sql.as_text(group)} AS offender FROM {rows} AS r GROUP BY {sql.names(group)}
                HAVING abs(coalesce(sum({sql.quote(weight)}), 0) - 1) > {WEIGHT_TOLERANCE}
            """
            fault = f"is a group whose {weight} does not sum to 1; deliver the whole group anew"
            yield "WeightNotOne", fault, offenders

    def _dependency(self, dependency: uniqueness.Dependency) -> Check:
        columns, meaning = dependency.columns, f"hash({sql.names(dependency.determined)})"
        rows = uniqueness.standing(self.batch, self.target)
        rows = self._touched(rows.where(f"NOT {sql.any_null(columns)}"), columns)
        offenders = f"""
            SELECT {sql.as_text(columns)} AS offender FROM {rows} AS r GROUP BY {sql.names(columns)}
            HAVING min({meaning}) <> max({meaning})
        """
        return (
            "KeyDuplicate",
            f"in {', '.join(columns)} stands for different rows",
            offenders,
        )
