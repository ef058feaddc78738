"""Follow each record through the versions of a rewritten file.

These steps read `numbered` and end in `versioned`, which adds:

    __at            the record's place in the order of deliveries
    __ended         when a later version withdrew it
    __is_repeat     whether the previous version has the very same record
    __is_void       whether it was the broken end of an upload that has since been completed
    __is_relisted   whether a later version has a record about the same thing
"""

from warehouse import sql
from warehouse.log.current.terms import Terms
from warehouse.records import REJECT


class Rewrites(Terms):
    def steps(self) -> dict[str, str]:
        return self._across_versions() if self.order.has_rewrites else self._one_version()

    def _one_version(self) -> dict[str, str]:
        return {
            "versioned": """
                SELECT r.*, r.__own_at AS __at, r.__left_at AS __ended, FALSE AS __is_repeat,
                       FALSE AS __is_void, FALSE AS __is_relisted
                FROM numbered AS r
            """
        }

    def _across_versions(self) -> dict[str, str]:
        """A run is a record and its unchanged repeats.

        It has the place of its first record, and a record that mends a rejected one has that one's
        place.
        """
        grain, feed = self.grain, self.feed
        chain = f"{self.line_up} ORDER BY r.__delivery"
        run = f"PARTITION BY {self.subject}, r.__slot, r.__file, r.__run"
        follows = f"coalesce(lag(r.__delivery) OVER ({chain}) >= r.__previous, FALSE)"
        steady = [c for c in feed.columns if c not in feed.omittable]
        steady += ["__outcome", *["__omitted"] * bool(feed.rejoined)]
        same = [sql.hashed(steady, "r")]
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
            mended = f"""LEFT JOIN {self._unreadable()} AS u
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

    def _unreadable(self) -> str:
        """The line and place of each rejected record whose key or time could not be read."""
        return f"""(
            SELECT __delivery, __line, min(__at) AS __at FROM (
                SELECT d.__delivery, {sql.line_of("r")} AS __line,
                       min(d.__own_at) OVER (PARTITION BY d.__file, r.__text) AS __at
                FROM {self.feed.records} AS r
                {self.join_delivery}
                WHERE r._severity >= {REJECT} AND {self.is_unnamed}
            ) AS u GROUP BY __delivery, __line
        )"""
