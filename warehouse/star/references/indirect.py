"""References that do not name their member by its natural key: `by=` and `via=`.

Each works out which version every value that a row can have stands for, and from when to when.
Rows are joined to that as they are to the versions of an ordinary reference.
"""

from warehouse import sql
from warehouse.declarations.reference import Reference
from warehouse.layout import NOT_APPLICABLE
from warehouse.log.changes import Changes
from warehouse.log.clock import END
from warehouse.log.feed import Feed
from warehouse.log.relation import Relation
from warehouse.star.dimensions.dimensions import horizon
from warehouse.star.references.lookup import Lookup
from warehouse.star.target import Target


def lookup_of(changes: Changes, target: Target, reference: Reference, feed: Feed) -> Lookup:
    kind = ViaLookup if reference.via else ByLookup if reference.by else Lookup
    return kind(changes, target, Target.of(reference.dimension), reference, feed)


class ByLookup(Lookup):
    """A value stands for the live member that has it at the time, or else for one that ever had.

    Where that leaves several members, `member_key` is NULL.
    """

    def members(self, peers: Relation, *, placeholders: bool = False) -> str:
        dimension, values = self.dimension, sql.names(self.keys)
        member = sql.as_text(dimension.key, "d")
        own = f"{member} AS member, {dimension.surrogate_key} AS member_key"
        own += ", valid_from, valid_to, is_deleted"
        is_real = f"{dimension.surrogate_key} > 0 AND NOT is_placeholder"
        tables = [self.member.presented, *([peers] if peers and self.is_own else [])]
        versions = sql.union(
            f"(SELECT {named}, {own} FROM {table} AS d WHERE {is_real})"
            for table in tables
            for named in self._named()
        )
        now = horizon(self.changes, dimension)
        steps = {
            "versions": f"SELECT * FROM {versions} AS v",
            "bearers": f"""
                SELECT DISTINCT {values}, member FROM versions WHERE NOT {sql.any_null(self.keys)}
            """,
            "candidates": f"""
                SELECT {sql.names(self.keys, "b")}, v.member_key, v.valid_from, v.valid_to,
                       bool_or({sql.alike("b", "v", self.keys)} AND NOT v.is_deleted) AS has_it
                FROM bearers AS b JOIN versions AS v ON v.member = b.member
                GROUP BY {sql.names(self.keys, "b")}, v.member_key, v.valid_from, v.valid_to
            """,
            "spans": f"""
                SELECT {values}, valid_from, coalesce(
                    lead(valid_from) OVER (PARTITION BY {values} ORDER BY valid_from), {END}
                ) AS valid_to
                FROM (SELECT DISTINCT {values}, valid_from FROM candidates) AS starts
            """,
        }
        spans = f"{sql.names(self.keys, 's')}, s.valid_from, s.valid_to"
        result = f"""
            SELECT {spans}, s.valid_from < {now} AND s.valid_to >= {now} AS is_current,
                   CASE WHEN count(*) = 1 THEN min(c.member_key)
                        WHEN count(CASE WHEN c.has_it THEN 1 END) = 1
                        THEN min(CASE WHEN c.has_it THEN c.member_key END) END AS member_key
            FROM spans AS s JOIN candidates AS c ON {sql.equal("s", "c", self.keys)}
             AND c.valid_from <= s.valid_from AND s.valid_from < c.valid_to
            GROUP BY {spans}
        """
        return f"({sql.steps(steps, result)})"

    def misses(
        self,
        rows: Relation,
        peers: Relation | None = None,
        candidates: Relation | None = None,
        row: str = "_record",
    ) -> Relation:
        """Also the rows that have several matches."""
        if not rows:
            return Relation()
        matches = f"{self.equals('m')} AND {self.in_force('m', are_versions=row != '_record')}"
        is_coming = "FALSE"
        if candidates and self.is_own:
            coming = sql.union(candidates.select(named) for named in self._named())
            is_coming = f"EXISTS (SELECT 1 FROM {coming} AS c WHERE {self.equals('c')})"
        return self.changes.scratch(
            "misses",
            f"""
            SELECT {self.target.naming("r")}, r.{row} AS __row, {sql.selecting(self.keys)},
                   {self.is_null} AS is_null, m.valid_from IS NOT NULL AS is_ambiguous,
                   CASE WHEN {self.is_null} THEN '{self.on_null}'
                        ELSE '{self.reference.not_found}' END AS answer
            FROM {rows} AS r LEFT JOIN {self.members(peers or Relation())} AS m ON {matches}
            WHERE m.member_key IS NULL AND NOT {self.does_not_apply}
              AND (m.valid_from IS NOT NULL OR NOT {is_coming})
            """,
        )

    def lost_members(self) -> Relation:
        """The published rows that point at a member, and would no longer find it."""
        changes, target = self.changes, self.target
        if not self.has_changed or not changes.size_before(target.presented):
            return Relation()
        rows = changes.table(target.presented).where(f"{self.reference.key} > 0")
        return self.misses(rows, row=getattr(target.table, "surrogate_key", "_record"))

    def _named(self) -> list[str]:
        """For each set of columns that can name a member, a select list of them as `key_<n>`."""
        return [
            sql.selecting(dict(zip(self.keys, sql.qualified(columns), strict=True)))
            for columns in self.reference.matched_with
        ]


class ViaLookup(Lookup):
    """The row's own key names a member of another dimension, whose reference leads on."""

    def __post_init__(self) -> None:
        super().__post_init__()
        changes, via = self.changes, self.reference.via
        self.first = lookup_of(changes, self.target, via, self.feed)
        self.second = lookup_of(changes, self.first.member, self.reference.onward, self.feed)
        self.keys, self.on_null = self.first.keys, self.first.on_null

    @property
    def does_not_apply(self) -> str:
        return self.first.does_not_apply

    @property
    def has_changed(self) -> bool:
        return self.first.has_changed or self.second.has_changed

    def members(self, peers: Relation, *, placeholders: bool = False) -> str:
        first, second = self.first, self.second
        start = "greatest(a.valid_from, coalesce(m.valid_from, a.valid_from))"
        end = "least(a.valid_to, coalesce(m.valid_to, a.valid_to))"
        return f"""(
            SELECT {sql.names(self.keys, "a")}, {start} AS valid_from, {end} AS valid_to,
                   a.is_current AND coalesce(m.is_current, TRUE) AS is_current,
                   CASE WHEN {second.does_not_apply} THEN {NOT_APPLICABLE}
                        ELSE m.member_key END AS member_key
            FROM {first.members(Relation())} AS a
            JOIN {first.member.presented} AS r ON r.{first.dimension.surrogate_key} = a.member_key
            LEFT JOIN {second.members(Relation(), placeholders=second.can_use_placeholder)} AS m
              ON {second.equals("m")} AND m.valid_from < a.valid_to AND a.valid_from < m.valid_to
        )"""

    def misses(self, rows: Relation, *_: object, **__: object) -> Relation:
        """The two references that it follows have each reported their own."""
        return Relation()
