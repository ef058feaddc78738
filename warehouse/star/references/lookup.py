"""How a reference finds its member, and what it reports when it finds none."""

from collections.abc import Sequence
from dataclasses import dataclass

from warehouse import sql
from warehouse.declarations.columns import family
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.reference import Reference
from warehouse.layout import NOT_APPLICABLE, UNKNOWN
from warehouse.log import clock
from warehouse.log.changes import Changes
from warehouse.log.clock import BEGINNING, END, LATEST
from warehouse.log.feed import Feed
from warehouse.log.relation import MANY, Relation
from warehouse.star.dimensions.dimensions import horizon
from warehouse.star.references.members import IS_TIMELESS
from warehouse.star.target import Target

_TICK = "INTERVAL '1' MILLISECOND"
_SPAN = "valid_from, valid_to, is_current"
_ACTIONS = {"placeholder": "note", "unknown": "flag"}
_OUTCOMES = {
    "placeholder": "a placeholder holds its place",
    "unknown": "it loads on the unknown member",
    "suspend": "the record waits in suspense",
    "reject": "the record is rejected",
    "halt": "deliver the member, or mend the key",
}


@dataclass
class Lookup:
    """One reference of one table. Its SQL speaks of the referring rows as `r`."""

    changes: Changes
    target: Target
    member: Target
    reference: Reference
    feed: Feed

    def __post_init__(self) -> None:
        source, reference = self.target.source, self.reference
        self.dimension: Dimension = reference.dimension
        self.screen = self.target.screen(reference.check)
        self.is_own = self.member.name == self.target.name
        self.is_nullable = any(map(source.is_nullable, reference.column))
        self.on_null = reference.null if self.is_nullable else "unknown"
        self.keys = {f"key_{n}": self._sought(c) for n, c in enumerate(reference.column)}
        self.can_use_placeholder = reference.not_found == "placeholder"
        self.is_direct = not (reference.by or reference.via)

    @property
    def has_changed(self) -> bool:
        """Whether this batch has changed anything that the lookup reads."""
        changes, tables = self.changes, (self.member.presented, self.member.aliases)
        return any(changes.added[table] or changes.retired[table] for table in tables)

    def lost_members(self) -> Relation:
        """The misses among published rows, which a natural key cannot have."""
        return Relation()

    @property
    def is_null(self) -> str:
        return sql.either(f"{key} IS NULL" for key in self.keys.values())

    @property
    def does_not_apply(self) -> str:
        tests = [self.is_null] if self.on_null == "not_applicable" else []
        for values in self.reference.not_applicable_keys:
            pairs = zip(self.keys.values(), values, strict=True)
            tests.append("(" + " AND ".join(f"{k} = {sql.literal(v)}" for k, v in pairs) + ")")
        return f"coalesce({sql.either(tests)}, FALSE)" if tests else "FALSE"

    @property
    def is_dated(self) -> str:
        """Whether a row says when it happened, and so follows late changes to history."""
        if self.reference.as_of:
            return f"r.{sql.quote(self.reference.as_of)} IS NOT NULL"
        return "TRUE" if isinstance(self.target.table, Dimension) else "FALSE"

    def found(self, alias: str) -> str:
        """The surrogate key, once `join` has been made under this alias."""
        return f"""
            CASE WHEN {self.does_not_apply} THEN {NOT_APPLICABLE}
                 ELSE coalesce({alias}.member_key, {UNKNOWN}) END
        """

    def join(self, alias: str, peers: Relation) -> str:
        """Join each row to the version that it points at. `peers` are rows entering with it."""
        tests = [self.equals(alias)]
        if not self._is_timeless(peers):
            tests.append(self.in_force(alias))
        members = self.members(peers, placeholders=self.can_use_placeholder)
        return f"LEFT JOIN {members} AS {alias} ON {' AND '.join(tests)}"

    def members(self, peers: Relation, *, placeholders: bool = False) -> str:
        """`key_<n>`, `member_key`, and the span of all that a key can mean."""
        key = sql.selecting(dict(zip(self.keys, sql.qualified(self.dimension.key), strict=True)))
        listed = f"{key}, {self.dimension.surrogate_key} AS member_key, {_SPAN}"
        kinds = "TRUE" if placeholders else "NOT is_placeholder"
        tables = [self.member.presented, *([peers] if peers and self.is_own else [])]
        is_member = f"{self.dimension.surrogate_key} > 0 AND {kinds}"
        versions = sql.union(f"(SELECT {listed} FROM {t} AS d WHERE {is_member})" for t in tables)
        if not self.changes.table(self.member.aliases):
            return versions
        into = [key.replace("key", "into") for key in self.keys]
        merged = f"""(
            SELECT {sql.names(self.keys, "a")}, v.member_key, {_SPAN}
            FROM {self.member.aliases} AS a
            JOIN {versions} AS v ON {sql.equal("a", "v", into, self.keys)}
        )"""
        return sql.union([versions, merged])

    def misses(
        self,
        rows: Relation,
        peers: Relation | None = None,
        candidates: Relation | None = None,
        row: str = "_record",
    ) -> Relation:
        """The rows whose key is NULL or no real member's, with the `answer` that applies.

        In a hierarchy, `candidates` are records that are about to be members. `row` is the column
        that tells the rows apart, which the result has as `__row`.
        """
        if not rows:
            return Relation()
        known = f"(SELECT {sql.names(self.keys)} FROM {self.members(peers or Relation())} AS m)"
        if candidates and self.is_own:
            known = sql.union(
                [known, f"(SELECT {sql.names(self.dimension.key)} FROM {candidates} AS c)"]
            )
        is_expired = "FALSE"
        if self.changes.table(self.member.aliases):
            is_expired = (
                f"EXISTS (SELECT 1 FROM {self.member.aliases} AS a WHERE {self.equals('a')})"
            )
        return self.changes.scratch(
            "misses",
            f"""
            SELECT {self.target.naming("r")}, r.{row} AS __row, {sql.selecting(self.keys)},
                   {self.is_null} AS is_null, FALSE AS is_ambiguous,
                   CASE WHEN {self.is_null} THEN '{self.on_null}'
                        WHEN {is_expired} THEN 'unknown'
                        ELSE '{self.reference.not_found}' END AS answer
            FROM {rows} AS r ANTI JOIN {known} AS m ON {self.equals("m")}
            WHERE NOT {self.does_not_apply}
            """,
        )

    def stated(self, records: Relation) -> Relation:
        """The records that say something about this reference, which a deletion need not."""
        if self.target.grain.is_partial:
            records = records.where(f"NOT {sql.any_null(self.reference.column, 'r')}")
        for column in self.reference.column:
            records = records.where(f"NOT {self.feed.omits(column)}")
        return records.where(f"NOT {self.target.grain.is_deletion()} AND r.__outcome IS NULL")

    def of_placed(self, misses: Relation) -> Relation:
        """A row of records that never name a member has loaded, as none was one to reject."""
        answer = "CASE WHEN r.is_null AND r.answer = 'reject' THEN 'unknown' ELSE r.answer END"
        kept = ", ".join(["_record", "record_id", "is_null", "is_ambiguous", *self.keys])
        return misses.select(f"{kept}, {answer} AS answer")

    def failures(self, misses: Relation, faults: Relation) -> Relation:
        """Misses as failures. A key that is NULL because it failed the schema has had its event."""
        if not misses:
            return Relation()
        is_reported = "FALSE" if not self.is_nullable else "TRUE"
        if faults and self.is_nullable:
            is_reported = f"""NOT EXISTS (
                SELECT 1 FROM {faults} AS f
                WHERE f._record = m._record
                  AND f.column_name IN ({sql.literals(self.reference.column)})
            )"""
        value, columns = sql.as_text(list(self.keys), "m"), ", ".join(self.reference.column)
        action = sql.mapped("m.answer", _ACTIONS.items(), "m.answer")
        outcome = sql.mapped("m.answer", _OUTCOMES.items(), "''")
        hint = "' (member ''' || lookalike.name || ''' differs only in case)'"
        return self.changes.scratch(
            "unmatched",
            f"""
            SELECT m._record, m.record_id, {sql.literal(self.screen)} AS screen,
                   {sql.literal(columns)} AS column_name,
                   CASE WHEN m.is_ambiguous THEN 'KeyDuplicate'
                        WHEN NOT m.is_null THEN 'KeyNotFound'
                        WHEN m.answer = 'unknown' THEN 'NullKeyConvertedToUnknown'
                        ELSE 'NullKeyNotAllowed' END AS reason,
                   {value} AS value, {action} AS action,
                   CASE WHEN m.is_null THEN {sql.literal(f"{columns} is empty")}
                        WHEN m.is_ambiguous THEN {sql.literal(f"{columns} '")} || {value}
                             || {sql.literal(f"' matches several members of {self.member.name}")}
                        ELSE {sql.literal(f"{columns} '")} || {value}
                             || {sql.literal(f"' is not in {self.member.name}")}
                             || coalesce({hint}, '')
                   END || ': ' || {outcome} || '.' AS message
            FROM {misses} AS m
            LEFT JOIN {self._lookalikes(misses)} AS lookalike ON lookalike.folded = lower({value})
            WHERE NOT m.is_null OR m.answer <> 'unknown' OR {is_reported}
            """,
        )

    def _sought(self, column: str) -> str:
        value = f"r.{sql.quote(column)}"
        if self.on_null != "zero_or_blank":
            return value
        blank = "''" if family(self.target.columns[column]) == "text" else "0"
        return f"coalesce({value}, {blank})"

    def equals(self, alias: str) -> str:
        return " AND ".join(f"{alias}.{name} = {key}" for name, key in self.keys.items())

    def _is_timeless(self, rows: Relation) -> bool:
        """Whether every version is in force at all times, if these rows are enough to ask."""
        if self.is_own or not self.is_direct or rows.count < MANY:
            return False
        versions = self.changes.table(self.member.presented)
        return not self.changes.count(versions.where(f"NOT ({IS_TIMELESS})"))

    def in_force(self, alias: str, *, are_versions: bool = True) -> str:
        """Whether a version held when the row happened. A dimension's rows may be mere records."""
        dimensions = self.reference.dimensions
        now = min((horizon(self.changes, one) for one in dimensions), key=lambda end: end == END)
        now = f"{now} - {_TICK}"
        if column := self.reference.as_of:
            kind, zone = self.target.columns[column], self.changes.timezone
            stated = clock.instant(f"r.{sql.quote(column)}", kind, zone)
            at = f"greatest(least(coalesce({stated}, {now}), {LATEST}), {BEGINNING})"
        elif isinstance(self.target.table, Dimension) and are_versions:
            at = f"CASE WHEN r.is_current THEN {now} ELSE r.valid_to - {_TICK} END"
        else:
            return f"{alias}.is_current"
        return f"{alias}.valid_from <= {at} AND {at} < {alias}.valid_to"

    def _lookalikes(self, misses: Relation) -> str:
        name = sql.as_text(self.dimension.key, "d")
        return f"""(
            SELECT lower({name}) AS folded, min({name}) AS name FROM {self.member.presented} AS d
            WHERE NOT d.is_placeholder
              AND lower({name}) IN (SELECT lower({sql.as_text(list(self.keys))}) FROM {misses} AS m)
            GROUP BY 1
        )"""


def turned_away(
    lookups: Sequence[Lookup], records: Relation, answers: tuple[str, ...]
) -> list[tuple[Lookup, Relation]]:
    """For each reference that gives one of these answers, the misses that get it.

    In a hierarchy a record that is turned away takes its descendants with it.
    """
    found: list[tuple[Lookup, Relation]] = []
    for lookup in sorted(lookups, key=lambda lookup: lookup.is_own):
        if not {lookup.reference.not_found, lookup.on_null} & set(answers):
            continue
        rest = records
        while rest:
            candidates = records.without(*(misses for _, misses in found))
            misses = lookup.misses(lookup.stated(rest), candidates=candidates)
            misses = lookup.changes.materialize(
                "turned_away", misses.where(f"answer IN ({sql.literals(answers)})")
            )
            found += [(lookup, misses)] if misses else []
            rest = rest.without(misses) if misses and lookup.is_own else Relation()
    return found
