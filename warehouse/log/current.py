"""The one definition of which records count. It reads the log and the declarations, nothing else.

Each record gets a `__state`:

    accepted    It says something about its key. It is one of the key's *changes*.
    unchanged   It repeats the previous version of its file, whose record stands for it.
    duplicate   Another record of its own delivery has its key (and time).
    rejected    It failed a screen.
    void        It was the broken end of an upload that has since been completed.

It also gets its place `__at` in the order of deliveries, and `__ended` if a rewritten file has
withdrawn it. The latest change of a key that has not ended is that key's current record.
"""

from dataclasses import dataclass

from warehouse import sql
from warehouse.declarations.grain import Grain
from warehouse.log.changes import Changes
from warehouse.log.deliveries.order import Order
from warehouse.log.feed import FED, Feed
from warehouse.log.relation import Relation, together
from warehouse.records import ABSENT, PER_DELIVERY, REJECT

_DELIVERY = {
    "__delivery": "BIGINT",
    "__own_at": "TIMESTAMP",
    "__file": "BIGINT",
    "__version": "BIGINT",
    "__previous": "BIGINT",
    "__rewritten_at": "TIMESTAMP",
    "__is_withdrawn": "BOOLEAN",
    "__is_cut": "BOOLEAN",
    "__snapshot": "BIGINT",
}
_FOUND = [
    "__delivery",
    "__own_at",
    "__at",
    "__ended",
    "__state",
    "__content",
    "__kept",
    "__is_repeat",
]


@dataclass(frozen=True)
class Classified:
    """Some keys' records. Most keys have a single one, which needs no sorting."""

    single: Relation
    """The accepted records that are alone with their key. They have only the feed's `columns`."""
    sorted: Relation
    """All others, with `__state`, `__at` and `__ended`, and:

    `__is_repeat`  The previous version of its file has the very same record.
    `__is_echo`    It is accepted, but equals the change before it.
    `__is_open`    It was turned away, and nothing has mended or replaced it since.
    `__kept`       The record of which it is a duplicate.
    `__follows`    The delivery of the change before it, if that said otherwise.
    `__has_vanished`  It stays, although the next version of its file lacks its key.
    """
    deliveries: Relation
    columns: list[str]

    @property
    def changes(self) -> Relation:
        """The sorted records that say something, whether or not they have ended."""
        return self.sorted.where("__state = 'accepted'")

    @property
    def standing(self) -> Relation:
        """Every accepted record that has not ended, with the feed's columns."""
        return together([self.single, self.changes.where("__ended IS NULL")], self.columns)

    @property
    def placed_singles(self) -> Relation:
        """The single records, with their `__at`."""
        joined = f"""(
            SELECT r.*, d.__own_at AS __at FROM {self.single} AS r
            JOIN {self.deliveries} AS d ON d.__delivery = {sql.delivery_of("r")}
        )"""
        return Relation(joined, self.single.count)


def classify(changes: Changes, feed: Feed, grain: Grain, rows: Relation) -> Classified:
    """`rows` are all the feed's records of some keys, each with `__is_rejected`."""
    columns = [*feed.columns, *FED, "__is_rejected"]
    deliveries = _deliveries(changes, feed, grain)
    if not rows:
        return Classified(Relation(), Relation(), deliveries, columns)
    doubtful = _needs_sorting(changes, feed, grain, rows)
    some = rows if doubtful is None else rows.where(doubtful)
    query = _Definition(feed, grain, columns).query(some, deliveries)
    found = changes.scratch("sorted", query)
    if doubtful is None or found.count == rows.count:
        return Classified(Relation(), found, deliveries, columns)
    return Classified(rows.without(found), found, deliveries, columns)


def _needs_sorting(changes: Changes, feed: Feed, grain: Grain, rows: Relation) -> str | None:
    """The condition for the records that may be anything but accepted, or None for all."""
    order = feed.order
    if (grain.is_snapshot or grain.has_groups) and len(order.placed) > 1:
        return None
    if grain.ends_at or feed.rejoined or (grain.has_groups and grain.changed_at):
        return None
    tests = ["__is_rejected", *["__outcome IS NOT NULL OR __left_at IS NOT NULL"] * feed.is_derived]
    if rewritten := order.where(lambda one: one.previous is not None or one.rewritten_at):
        if len(rewritten) == len(order.placed):
            return None
        tests.append(sql.in_deliveries(rewritten))
    if grain.key or grain.drops_overlap:
        hashed = sql.hashed(grain.key or feed.columns)
        if repeated := changes.repeated(rows, hashed):
            tests.append(f"{hashed} IN (SELECT hashed FROM {repeated})")
    elif rewritten:  # A copy may still hold a version that has been rewritten.
        files = {order.placed[number].file for number in rewritten}
        tests.append(sql.in_deliveries(order.where(lambda one: one.file in files)))
    return sql.either(tests)


def _deliveries(changes: Changes, feed: Feed, grain: Grain) -> Relation:
    day = feed.columns[grain.changed_at[0]] if grain.is_dated else "DATE"
    rows = [
        (
            *(number, one.at, one.file, one.version, one.previous, one.rewritten_at),
            *(one.is_withdrawn, one.is_cut, one.snapshot, one.day),
        )
        for number, one in feed.order.placed.items()
    ]
    return changes.listed(_DELIVERY | {"__day": day}, rows)


class _Definition:
    """Builds the statement. It runs nothing."""

    def __init__(self, feed: Feed, grain: Grain, columns: list[str]) -> None:
        self.feed, self.grain, self.columns = feed, grain, columns
        self.order: Order = feed.order
        self.key = sql.names(grain.key)
        self.is_absent = f"coalesce(r.__outcome = '{ABSENT}', FALSE)"
        self.is_unnamed = sql.any_null(grain.required, "r") if grain.key else "TRUE"
        # Records that agree on these are about one thing. Without a key that takes equal values.
        self.subject = ", ".join([*sql.qualified(grain.identity, "r"), "r.__subject"])
        self.line_up = f"PARTITION BY {self.subject}, r.__slot, r.__file"

    def query(self, rows: Relation, deliveries: Relation) -> str:
        steps = {"listed": f"SELECT {sql.names(self.columns)} FROM {rows} AS r"}
        steps["entries"] = "SELECT * FROM listed"
        if self.grain.is_snapshot and len(self.order.placed) > 1:
            steps["entries"] += f" UNION ALL {self._absences(deliveries)}"
        steps |= self._within_delivery(deliveries)
        steps |= (
            self._across_versions(deliveries) if self.order.has_rewrites else self._one_version()
        )
        return sql.steps(steps | self._across_files(), self._result())

    def _absences(self, deliveries: Relation) -> str:
        """A record for each member that a snapshot lacks.

        A snapshot with an unreadable key may list anyone, so its absences count as rejected.
        """
        grain, parts = (
            self.grain,
            f"JOIN {deliveries} AS d ON d.__delivery = {sql.delivery_of('r')}",
        )
        unreadable = f"""
            SELECT d.__snapshot FROM {self.feed.records} AS r {parts}
            WHERE {sql.any_null(grain.key, "r")} AND d.__snapshot IS NOT NULL
        """
        listed = sql.nulls({**self.feed.columns, **FED})
        listed |= {column: f"m.{sql.quote(column)}" for column in grain.key}
        listed |= {grain.changed_at[0]: "s.__day"} if grain.is_dated else {}
        listed |= {
            "_record": f"s.__delivery * {PER_DELIVERY}",
            "_severity": "CAST(0 AS TINYINT)",
            "__outcome": f"'{ABSENT}'",
            "__is_rejected": f"s.__delivery IN ({unreadable})"
            + " OR s.__day IS NULL" * grain.is_dated,
        }
        return f"""
            SELECT {sql.selecting(listed)}
            FROM (SELECT DISTINCT {self.key} FROM listed WHERE NOT {sql.any_null(grain.key)}) AS m
            CROSS JOIN {deliveries} AS s
            ANTI JOIN (
                SELECT {sql.names(grain.key, "r")}, d.__snapshot FROM listed AS r {parts}
            ) AS p ON p.__snapshot = s.__delivery AND {sql.equal("p", "m", grain.key)}
            WHERE s.__snapshot = s.__delivery
        """

    def _within_delivery(self, deliveries: Relation) -> dict[str, str]:
        """Number the records about one thing in each delivery. Slot 1 is the one that is kept."""
        grain = self.grain
        values = [c for c in self.feed.columns if not (grain.is_dated and c in grain.changed_at)]
        said = sql.hashed([*values, "_severity", "__omitted", "__outcome", "__is_rejected"], "r")
        content = f"CASE WHEN r.__text IS NULL THEN {said} ELSE hash(r.__text) END"
        subject = f"CASE WHEN {self.is_unnamed} THEN {content} END"
        if not grain.key:
            older = [c for c in self.feed.columns if c not in self.feed.omittable] or values
            subject = f"CASE WHEN r.__text IS NULL THEN {sql.hashed(older, 'r')} ELSE {content} END"
        elif grain.changed_at and grain.deleted_when:  # A deletion may tie with what it deletes.
            subject = f"coalesce({subject}, hash({grain.is_marked_deleted()}))"
        first = "r.__is_rejected, r.__outcome IS NOT NULL, r._record"
        first += " DESC" * (grain.duplicates == "last")
        in_delivery = f"PARTITION BY {self.subject}, r.__delivery ORDER BY {first}"
        return {
            "placed": f"""
                SELECT r.*, {sql.names(_DELIVERY, "d")}, {content} AS __content,
                       {subject} AS __subject
                FROM entries AS r JOIN {deliveries} AS d ON d.__delivery = {sql.delivery_of("r")}
            """,
            "numbered": f"""
                SELECT r.*, row_number() OVER ({in_delivery}) AS __slot,
                       first_value(r._record) OVER ({in_delivery}) AS __kept
                FROM placed AS r
            """,
        }

    def _one_version(self) -> dict[str, str]:
        return {
            "versioned": """
                SELECT r.*, r.__own_at AS __at, r.__left_at AS __ended, FALSE AS __is_repeat,
                       FALSE AS __is_void, FALSE AS __is_relisted
                FROM numbered AS r
            """
        }

    def _across_versions(self, deliveries: Relation) -> dict[str, str]:
        """Follow each record through the versions of its file.

        A run is a record and its unchanged repeats. It has the place of its first record, and a
        record that mends a rejected one has that one's place.
        """
        grain, feed = self.grain, self.feed
        chain = f"{self.line_up} ORDER BY r.__delivery"
        run = f"PARTITION BY {self.subject}, r.__slot, r.__file, r.__run"
        follows = f"coalesce(lag(r.__delivery) OVER ({chain}) >= r.__previous, FALSE)"
        steady = [c for c in feed.columns if c not in feed.omittable]
        same = [f"{sql.hashed([*steady, '__outcome'], 'r')}"]
        same = [f"{value} = lag({value}) OVER ({chain})" for value in same] + [
            f"""({feed.omits(c)} OR lag({feed.omits(c)}) OVER ({chain})
                 OR r.{sql.quote(c)} IS NOT DISTINCT FROM lag(r.{sql.quote(c)}) OVER ({chain}))"""
            for c in feed.omittable
        ]
        # Without a key nothing corrects, so a new verdict or column must not make a second row.
        is_same = f"r.__content = lag(r.__content) OVER ({chain})"
        if not grain.key:
            is_same = f"r.__is_rejected = lag(r.__is_rejected) OVER ({chain})"
        mended, place = "", "r.__own_at"
        if grain.key and not grain.is_snapshot:
            place = "coalesce(CASE WHEN NOT r.__is_relisting THEN u.__at END, r.__own_at)"
            mended = f"""LEFT JOIN {self._unreadable(deliveries)} AS u
                ON u.__delivery = r.__previous AND u.__line = {sql.line_of("r")}"""
        is_gone = "bool_and(r.{0}) OVER ({1})"
        ended = f"""
            CASE WHEN {is_gone.format("__is_withdrawn", run)}
                 THEN max(r.__rewritten_at) OVER ({run}) END"""
        named = ", ".join(sql.qualified(grain.identity, "r")) or self.subject
        steps = {
            "compared": f"""
                SELECT r.*, {follows} AS __is_relisting, {follows} AND {is_same} AS __is_repeat,
                       {follows} AND (lag(r.__is_rejected) OVER ({chain}) OR {" AND ".join(same)})
                           AS __keeps_place
                FROM numbered AS r
            """,
            "runs": f"""
                SELECT r.*,
                       max(CASE WHEN NOT r.__is_repeat THEN r.__delivery END)
                           OVER ({chain}) AS __run,
                       max(CASE WHEN NOT r.__keeps_place THEN {place} END) OVER ({chain}) AS __at
                FROM compared AS r {mended}
            """,
            "ends": f"""
                SELECT r.*, {ended} AS __withdrawn_at,
                       max(r.__version) OVER ({run}) AS __run_end,
                       max_by(r.__is_cut, r.__delivery) OVER ({run})
                           AND bool_and(r.__rewritten_at IS NOT NULL) OVER ({run}) AS __is_void,
                       r.__delivery < max(
                           CASE WHEN NOT {self.is_absent} THEN r.__delivery ELSE 0 END
                       ) OVER (PARTITION BY {named}, r.__file) AS __is_relisted
                FROM runs AS r
            """,
        }
        ended = "r.__withdrawn_at"
        if grain.is_snapshot:  # Its absences say what has gone.
            ended = f"CASE WHEN r.__is_rejected OR r.__slot > 1 THEN {ended} END"
        elif grain.key and self.order.has_withdrawals:
            steps["listings"], ended = self._kept_while_rejected()
        steps["versioned"] = f"""
            SELECT r.*, coalesce(r.__left_at, {ended}) AS __ended FROM {list(steps)[-1]} AS r
        """
        return steps

    def _kept_while_rejected(self) -> tuple[str, str]:
        """A record is not withdrawn while later versions have only rejected ones of its key."""
        of_key = f"PARTITION BY {sql.names(self.grain.key, 'r')}, r.__file"
        # Where versions without the key lie between, this differs from that of the last listing.
        listings = f"""
            SELECT r.*, r.__version - dense_rank() OVER ({of_key} ORDER BY r.__version) AS __gaps,
                   max(CASE WHEN NOT r.__is_rejected THEN r.__version END) OVER ({of_key})
                       AS __last_accepted
            FROM ends AS r
        """
        ended = f"""
            CASE WHEN r.__is_rejected OR r.__slot > 1 OR r.__run_end < r.__last_accepted
                   OR r.__gaps < max(r.__gaps) OVER ({of_key}) THEN r.__withdrawn_at
                 WHEN bool_and(r.__is_withdrawn OR r.__version < r.__last_accepted) OVER ({of_key})
                  AND r.__withdrawn_at IS NOT NULL THEN max(r.__rewritten_at) OVER ({of_key}) END
        """
        return listings, ended

    def _unreadable(self, deliveries: Relation) -> str:
        """The line and place of each rejected record whose key or time could not be read."""
        return f"""(
            SELECT __delivery, __line, min(__at) AS __at FROM (
                SELECT d.__delivery, {sql.line_of("r")} AS __line,
                       min(d.__own_at) OVER (PARTITION BY d.__file, r.__text) AS __at
                FROM {self.feed.records} AS r
                JOIN {deliveries} AS d ON d.__delivery = {sql.delivery_of("r")}
                WHERE r._severity >= {REJECT} AND {self.is_unnamed}
            ) AS u GROUP BY __delivery, __line
        )"""

    def _across_files(self) -> dict[str, str]:
        grain = self.grain
        is_duplicate = "r.__slot > 1 AND r.__outcome IS NULL" if grain.key else "FALSE"
        is_overlap = "FALSE"
        if grain.drops_overlap:
            stands = "r.__ended IS NULL AND NOT r.__is_void AND NOT r.__is_rejected"
            is_overlap = f"""r.__at > min(CASE WHEN {stands} THEN r.__at END)
                OVER (PARTITION BY r.__subject, r.__slot)"""
        # A rejected record whose time cannot be read is replaced by any later one of its key.
        latest = f"max(CASE WHEN NOT {self.is_absent} THEN r.__at END) OVER (PARTITION BY {{}})"
        is_replaced = "r.__is_relisted OR r.__rewritten_at IS NOT NULL"
        if grain.key:
            of_key, of_change = (sql.names(c, "r") for c in (grain.key, grain.identity))
            last = f"""CASE WHEN {self.is_unnamed} THEN {latest.format(of_key)}
                            ELSE {latest.format(of_change)} END"""
            is_replaced = f"""
                CASE WHEN {sql.any_null(grain.key, "r")}
                     THEN r.__rewritten_at IS NOT NULL
                       OR r.__delivery < max(r.__delivery) OVER ({self.line_up})
                     ELSE r.__is_relisted OR ({last} > r.__at AND {last} <> r.__own_at) END
            """
        return {
            "judged": f"""
                SELECT r.*,
                       CASE WHEN r.__is_void THEN 'void'
                            WHEN r.__is_rejected THEN 'rejected'
                            WHEN {is_duplicate} THEN 'duplicate'
                            WHEN r.__is_repeat OR {is_overlap} THEN 'unchanged'
                            ELSE 'accepted' END AS __state,
                       r.__ended IS NULL AND NOT ({is_replaced}) AS __is_unanswered
                FROM versioned AS r
            """
        }

    def _result(self) -> str:
        grain = self.grain
        stands = "r.__state = 'accepted' AND r.__ended IS NULL"
        subject = self.subject if not grain.is_snapshot else sql.names(grain.key, "r")
        in_order = f"PARTITION BY {subject}, {stands} ORDER BY r.__at, r._record"
        is_echo = f"coalesce(r.__content = lag(r.__content) OVER ({in_order}), FALSE)"
        found = {name: f"r.{name}" for name in _FOUND} | {
            "__is_echo": f"{stands} AND {is_echo}" if grain.key else "FALSE",
            "__follows": f"""CASE WHEN {stands} AND NOT {is_echo}
                THEN lag(CASE WHEN r.__at = r.__own_at THEN r.__delivery END)
                     OVER ({in_order}) END""",
            "__is_open": f"""r.__state IN ('rejected', 'duplicate') AND r.__is_unanswered
                AND NOT {self.is_absent}""",
            "__has_vanished": """r.__state IN ('accepted', 'unchanged') AND r.__ended IS NULL
                AND r.__rewritten_at IS NOT NULL AND NOT r.__is_relisted""",
        }
        if not grain.key:
            found["__follows"] = "CAST(NULL AS BIGINT)"
        return f"SELECT {sql.names(self.columns, 'r')}, {sql.selecting(found)} FROM judged AS r"
