"""Put each member's changes in time, and add those that no record states.

The result has the feed's columns, `_record`, `_severity` and `__omitted`, and:

    _at             when the change takes effect
    _removed        whether it deletes the member
    __is_implied    whether it only says that the member has gone, which makes no member
    __at            its place in the order of deliveries
    __n             its number among the member's changes
"""

from warehouse import sql
from warehouse.declarations.columns import TIMES
from warehouse.declarations.grain import Grain
from warehouse.log import clock
from warehouse.log.clock import BEGINNING, END, LATEST
from warehouse.log.current import Classified
from warehouse.log.feed import Feed
from warehouse.log.relation import Relation
from warehouse.records import UNJOINED
from warehouse.star.dimensions.snapshots import dated_rows

_MILLISECOND = "INTERVAL '1' MILLISECOND"


def time_of(feed: Feed, grain: Grain, timezone: str) -> str:
    """When the record `r` takes effect: at its `changed_at`, or else at its place in the order."""
    if not _is_timed(feed, grain):
        return "r.__at"
    column = grain.changed_at[0]
    stated = clock.instant(f"r.{sql.quote(column)}", feed.columns[column], timezone)
    return f"least({stated}, {LATEST})"


def timeline(feed: Feed, grain: Grain, records: Classified, waiting: Relation, zone: str) -> str:
    """`waiting` are the records in suspense, which are no part of history yet."""
    return _Timeline(feed, grain, zone).query(records, waiting)


def _is_timed(feed: Feed, grain: Grain) -> bool:
    return bool(grain.changed_at) and feed.columns[grain.changed_at[0]] in TIMES


class _Timeline:
    def __init__(self, feed: Feed, grain: Grain, timezone: str) -> None:
        self.feed, self.grain, self.timezone = feed, grain, timezone
        self.is_timed = _is_timed(feed, grain)
        self.member = f"PARTITION BY {sql.names(grain.key, 'r')}"
        self.columns = [*feed.columns, "_record", "_severity", "__omitted"]
        self.columns += ["_at", "_removed", "__is_implied", "__at"]
        self.steps: dict[str, str] = {}

    @property
    def last(self) -> str:
        return list(self.steps)[-1]

    @property
    def in_order(self) -> str:
        """A deletion comes after the record that it ties with."""
        ties = sql.qualified(self.grain.changed_at[1:] if self.is_timed else (), "r")
        ties = [f"{column} NULLS FIRST" for column in ties]
        ties += ["(r._removed AND NOT r.__is_implied)"] if self.is_timed else []
        terms = ["r._at", *ties, "r.__at", "r.__is_implied DESC", *self.grain.in_file_order()]
        return f"{self.member} ORDER BY {', '.join(terms)}"

    def query(self, records: Classified, waiting: Relation) -> str:
        feed, grain = self.feed, self.grain
        waits = f"coalesce(r.__outcome = '{UNJOINED}', FALSE)"
        waits += f" OR r._record IN (SELECT _record FROM {waiting} AS w)" if waiting else ""
        at = time_of(feed, grain, self.timezone)
        if grain.changed_at and not self.is_timed:  # A sequence number orders, but gives no time.
            at = f"max(r.__at) OVER ({self.member} ORDER BY {grain.sequence()})"
        can_end = feed.order.has_withdrawals or feed.is_derived
        last_ended = f"max(r.__ended) OVER ({self.member})" if can_end else "r.__ended"
        self.steps["said"] = f"""
            SELECT r.*, {at} AS _at, {grain.is_deletion()} AS _removed,
                   r.__outcome IS NOT NULL AND NOT {grain.is_marked_deleted()} AS __is_implied,
                   {waits} AS __waits, {last_ended} AS __last_ended
            FROM {records.sorted} AS r WHERE r.__state IN ('accepted', 'unchanged')
        """
        if grain.is_snapshot and self.is_timed and not grain.is_dated:
            self.steps |= dated_rows(grain, records.deliveries, self._own)
        else:
            is_news = (
                "TRUE" if feed.rejoined else "NOT r.__is_unchanged OR r.__last_ended IS NOT NULL"
            )
            self.steps["changes"] = f"""
                SELECT * FROM said AS r WHERE r.__state = 'accepted' AND ({is_news})
            """
            self.steps["heard"] = f"SELECT {self._own()} FROM changes AS r WHERE NOT r.__waits"
            if can_end:
                self._withdrawals()
        if feed.rejoined:
            self._joined_changes()
        if grain.ends_at:
            self._ends(grain.ends_at)
        at = self._leaving_a_version() if self.is_timed and grain.deleted_when else "r._at"
        listed = self._own(_at=at, __n=f"row_number() OVER ({self.in_order})")
        return sql.steps(self.steps, f"SELECT {listed} FROM {self.last} AS r")

    def _own(self, **others: str) -> str:
        return sql.selecting({c: f"r.{sql.quote(c)}" for c in self.columns} | others)

    def _removal(self, at: str, place: str) -> str:
        """The select list of a change that says only that the member of `r` has gone."""
        values = {c: kind for c, kind in self.feed.columns.items() if c not in self.grain.key}
        marks = {"_at": at, "__at": place, "_removed": "TRUE", "__is_implied": "TRUE"}
        return self._own(**sql.nulls(values), **marks)

    def _withdrawals(self) -> None:
        """A member is deleted when no record of it is left. Until then another takes over."""
        key = self.grain.key
        if self.is_timed:  # Its history goes by changed_at, so it is as the standing records say.
            self.steps["remaining"] = f"""
                SELECT r.*, bool_and(r.__ended IS NOT NULL) OVER ({self.member}) AS __has_gone,
                       max(r._at) OVER ({self.member}, r.__ended) AS __last_at
                FROM changes AS r
            """
            last_left = "r.__has_gone AND r.__ended = r.__last_ended"
            at = f"greatest(r.__ended, r._at + {_MILLISECOND})"
            self.steps["withdrawn"] = f"""
                SELECT {self._own()} FROM remaining AS r
                WHERE NOT r.__waits AND (r.__ended IS NULL OR {last_left})
                UNION ALL SELECT {self._removal(at, "r.__ended")} FROM remaining AS r
                WHERE {last_left} AND r._at = r.__last_at
            """
            return
        is_alive = "r.__at <= e.__ended AND (r.__ended IS NULL OR r.__ended > e.__ended)"
        self.steps |= {
            "endings": f"""
                SELECT {sql.names(key)}, __ended, max(_record) AS _record FROM changes AS r
                WHERE __ended IS NOT NULL GROUP BY {sql.names(key)}, __ended
            """,
            "successors": f"""
                SELECT {self._own(_at="e.__ended")}, r.__waits, r.__at = e.__ended AS __is_new
                FROM endings AS e JOIN changes AS r ON {sql.equal("e", "r", key)} AND {is_alive}
                QUALIFY row_number() OVER (
                    {self.member}, e.__ended ORDER BY r.__at DESC, r._record DESC
                ) = 1
            """,
            "withdrawn": f"""
                SELECT * FROM heard
                UNION ALL SELECT {self._own()} FROM successors AS r
                WHERE NOT r.__waits AND NOT r.__is_new
                UNION ALL SELECT {self._removal("r.__ended", "r.__ended")} FROM changes AS r
                SEMI JOIN endings AS e ON e._record = r._record
                ANTI JOIN successors AS s ON {sql.equal("s", "r", key)} AND s._at = r.__ended
            """,
        }

    def _joined_changes(self) -> None:
        """Each record holds until its member's next, and changes as its joined rows do."""
        feed, spans = self.feed, self.last
        # Without a time of its own, a member's first record reaches back to the beginning.
        begins = "r._at"
        if not self.is_timed:
            is_first = f"lag(r._at) OVER ({self.in_order}) IS NULL"
            begins = f"CASE WHEN {is_first} THEN {BEGINNING} ELSE r._at END"
        values = {c: f"j.{sql.quote(c)}" for c in feed.columns if c not in self.grain.identity}
        is_gone = f"j.__outcome IS NOT NULL OR {self.grain.is_marked_deleted('j')}"
        joined = values | {
            "_at": "greatest(j.__as_of, r.__begins)",
            "_removed": is_gone,
            "__is_implied": "j.__outcome IS NOT NULL",
        }
        self.steps |= {
            "spans": f"""
                SELECT r.*, {begins} AS __begins,
                       coalesce(lead(r._at) OVER ({self.in_order}), {END}) AS __ends
                FROM {spans} AS r
            """,
            "joins": f"""
                SELECT j.*, coalesce(
                    lead(__as_of) OVER (PARTITION BY _record ORDER BY __as_of), {END}
                ) AS __until
                FROM {feed.rejoined} AS j SEMI JOIN spans AS r ON r._record = j._record
            """,
            "rejoined": f"""
                SELECT {self._own(**joined)} FROM spans AS r JOIN joins AS j
                  ON j._record = r._record AND j.__until > r.__begins
                 AND (j.__as_of < r.__ends OR j.__as_of <= r.__begins)
                UNION ALL SELECT {self._own()} FROM spans AS r
                ANTI JOIN joins AS j ON j._record = r._record
            """,
        }

    def _ends(self, column: str) -> None:
        """A member is deleted from the end of a version until the next one begins."""
        kind, name = self.feed.columns[column], f"r.{sql.quote(column)}"
        end = f"CAST({name} + INTERVAL '1' DAY AS DATE)" if kind == "DATE" else name
        end = clock.instant(end, kind, self.timezone)
        is_known = f"CAST({name} AS TIMESTAMP) < {LATEST}"
        earlier = self.last
        self.steps["bounded"] = f"""
            SELECT r.*, CASE WHEN {is_known} THEN {end} END AS __end,
                   coalesce(lead(r._at) OVER ({self.in_order}), {END}) AS __next
            FROM {earlier} AS r
        """
        # Some connectors end a version one millisecond before the next begins. That is no gap.
        self.steps["ended"] = f"""
            SELECT * FROM {earlier}
            UNION ALL SELECT {self._removal("r.__end", END)} FROM bounded AS r
            WHERE NOT r._removed AND r.__end + {_MILLISECOND} < r.__next
        """

    def _leaving_a_version(self) -> str:
        """If a deletion ties with a member's only live records, it dates from its load instead."""
        hides_all = f"""r._removed AND NOT r.__is_implied
            AND min(CASE WHEN NOT r._removed THEN r._at END) OVER ({self.in_order}) = r._at
            AND lead(r._at) OVER ({self.in_order}) IS NULL"""
        return f"CASE WHEN {hides_all} THEN greatest(r.__at, r._at + {_MILLISECOND}) ELSE r._at END"
