"""Run a Query again for just the records that a batch bears on, and compare.

This is for SQL whose every row comes from one record. A record that makes no row leaves one with
an `__outcome` in its place, where the table has to know of it.
"""

from collections.abc import Mapping

from warehouse import sql
from warehouse.declarations.grain import IS_BARE
from warehouse.declarations.queries.lineage import TRACED, JoinedSource
from warehouse.declarations.queries.plans import Plan
from warehouse.declarations.queries.query import Query
from warehouse.log.changes import Changes
from warehouse.log.clock import BEGINNING
from warehouse.log.feed import FED
from warehouse.log.relation import Relation, is_in, together
from warehouse.log.scope import EVERYTHING
from warehouse.problems import QueryFailed
from warehouse.records import DELETED, LEFT_OUT, PER_LINE, REJECT, UNJOINED
from warehouse.star.dimensions.timeline import time_of
from warehouse.star.queries.failures import QueryHalts, blamed
from warehouse.star.queries.inputs import Input
from warehouse.star.target import Target

_NO_TIME = "CAST(NULL AS TIMESTAMP)"


def refresh(
    changes: Changes, target: Target, plan: Plan, inputs: Mapping[str, Input], *, whole: bool
) -> Relation:
    """Bring the stored result up to date. Returns the records whose joined history has changed."""
    run = _Run(changes, target, plan, inputs)
    affected = {name: None if whole else run.affected(name) for name in plan.supplies}
    if all(rows is not None and not rows for rows in affected.values()):
        return Relation()
    rows, rejoined = run.rows(affected)
    columns = [*target.columns, *(column for column in FED if column != "_batch")]
    _replace(changes, target.result, run.of(changes.table(target.result), affected), rows, columns)
    if not plan.as_of:
        return Relation()
    stored = run.of(changes.table(target.rejoined), affected)
    columns = [*target.columns, "_record", "__outcome", "__as_of"]
    return _replace(changes, target.rejoined, stored, rejoined, columns)


def _replace(
    changes: Changes, table: str, old: Relation, new: Relation, columns: list[str]
) -> Relation:
    """Store the new rows in place of the old, for each `_record` whose rows differ."""
    if not old:
        changes.copy(table, new, columns)
        return new
    if "__as_of" in columns:
        each = f"_record, {sql.hashed(columns, 'r')} AS content"
        old_rows, new_rows = old.select(each), new.select(each)
        pairs = [(old_rows, new_rows), (new_rows, old_rows)]
        lone = [one.unmatched(other, ["_record", "content"]) for one, other in pairs]
        differing = changes.keep("differing", together(lone), ["_record"])
    else:
        differing = changes.differing(old, new, columns)
    if differing:
        changes.retire(table, is_in(differing), "derived again")
        changes.copy(table, new.among(differing), columns)
    return differing


class _Run:
    def __init__(
        self, changes: Changes, target: Target, plan: Plan, inputs: Mapping[str, Input]
    ) -> None:
        assert plan.lineage and isinstance(target.source, Query)
        self.changes, self.target, self.plan, self.inputs = changes, target, plan, inputs
        self.query, self.lineage = target.source, plan.lineage

    def affected(self, name: str) -> Relation | None:
        """A supplier's records whose rows may have changed, or None for all."""
        own, is_current = self.inputs[name], self.plan.supplies[name].is_current
        if not own.feed.earlier_order.placed or (is_current and own.touched.is_all):
            return None
        found = [own.changed] if is_current else [own.feed.arriving, own.feed.departed]
        for lookup in self.lineage.lookups:
            rows, passed = self.inputs[lookup.source].changed, set()
            while rows and lookup.parent is not None and lookup.parent not in passed:
                passed.add(lookup.parent)
                parent = self.lineage.lookups[lookup.parent]
                rows, lookup = _tied(self.inputs[parent.source].feed.records, lookup, rows), parent
            if rows and not lookup.supplier:
                return None
            if lookup.supplier == name:
                found.append(_tied(own.feed.records, lookup, rows))
        if not (some := together(found, ["_record"])):
            return some
        if self.lineage.is_distinct:  # It works file by file.
            files = f"SELECT {sql.delivery_of('s')} FROM {some} AS s"
            in_files = own.feed.records.where(f"{sql.delivery_of('r')} IN ({files})")
            some = together([some, in_files], ["_record"])
        return self.changes.keep("affected", some)

    def of(self, stored: Relation, affected: Mapping[str, Relation | None]) -> Relation:
        """The stored rows that were made from the affected records."""
        if all(rows is None for rows in affected.values()):
            return stored
        tests = [
            sql.in_deliveries(self.inputs[name].feed.order.placed)
            if rows is None
            else f"{sql.origin_of('r')} IN (SELECT _record FROM {rows} AS a)"
            for name, rows in affected.items()
            if rows is None or rows
        ]
        return self.changes.keep("stored", stored.where(sql.either(tests)))

    def rows(self, affected: Mapping[str, Relation | None]) -> tuple[Relation, Relation]:
        """The result for these records, and the rows of their joined history."""
        changes, supplied, others = self.changes, {}, []
        for name, some in affected.items():
            own, supply = self.inputs[name], self.plan.supplies[name]
            records = own.feed.records
            if some is not None:
                records = changes.keep("supplied", records.among(some))
            if supply.is_current:
                current = own.current(EVERYTHING if some is None else own.around(records))
                supplied[name] = current.select("r.*, CAST(NULL AS VARCHAR) AS __omitted")
                continue
            supplied[name] = records.where(f"_severity < {REJECT}")
            others.append(self._unrun(name, records.where(f"_severity >= {REJECT}"), None))
            if supply.left_out == "deletes" and own.grain.deleted_when:
                is_deletion = own.grain.is_marked_deleted()
                others.append(self._unrun(name, supplied[name].where(is_deletion), DELETED))
                supplied[name] = supplied[name].where(f"NOT {is_deletion}")
            # A deletion that lacks its values cannot go through the SQL.
            if marked := self._is_marked_deleted(name):
                others.append(
                    self._unrun(name, supplied[name].where(f"{IS_BARE} AND {marked}"), None)
                )
            supplied[name] = supplied[name].where(f"NOT {IS_BARE}")
        is_narrow = None not in affected.values()
        relations = self._joined_sources(supplied, is_narrow)
        timed = {name: self._with_times(name, rows, relations) for name, rows in supplied.items()}
        relations |= {f"__records_{name}": rows for name, rows in timed.items()}
        self._refuse_second_records(relations)
        try:
            made = self._made(relations)
        except QueryFailed as error:
            raise blamed(changes, relations, self._made, error) from None
        made = self._numbered(made)
        rejoined = Relation()
        if self.plan.as_of:
            made, rejoined = self._split_history(made, timed)
        for name, records in supplied.items():
            others += self._unmade(name, records, made, relations)
        columns = [*self.query.columns, *(column for column in FED if column != "_batch")]
        return together([self._completed(made, supplied), *others], columns), rejoined

    def _joined_sources(
        self, supplied: Mapping[str, Relation], is_narrow: bool
    ) -> dict[str, Relation]:
        relations: dict[str, Relation] = {}
        for number, lookup in enumerate(self.lineage.lookups):
            joined, within = self.inputs[lookup.source], EVERYTHING
            pairs = dict(zip(lookup.columns, lookup.other_columns, strict=True))
            other = supplied.get(lookup.supplier or "", relations.get(self._name(lookup.parent)))
            key = joined.grain.key
            if is_narrow and other is not None and key and set(key) <= set(pairs):
                within = joined.around(other, tuple(pairs[column] for column in key))
            is_as_of = number in self.plan.as_of
            relations[self._name(number)] = (joined.history if is_as_of else joined.current)(within)
        return relations

    def _name(self, number: int | None) -> str:
        return f"__history_{number}" if number in self.plan.as_of else f"__lookup_{number}"

    def _with_times(
        self, name: str, records: Relation, relations: Mapping[str, Relation]
    ) -> Relation:
        """Each record, once for each time `__as_of` at which its joined rows may have changed."""
        if not self.plan.as_of or not records:
            return records.select(f"r.*, {_NO_TIME} AS __as_of")
        passed, grain = self.lineage.passed_on[name], self.target.grain
        start = BEGINNING
        if grain.changed_at and grain.changed_at[0] in passed:
            own = type(grain)(grain.key, (passed[grain.changed_at[0]],))
            start = (
                f"coalesce({time_of(self.inputs[name].feed, own, self.changes.timezone)}, {start})"
            )
        records = records.select(f"r.*, {start} AS __start")
        times = [f"(SELECT _record, __start AS __as_of FROM {records} AS r)"]
        joins: dict[int | None, str] = {}
        aliases: dict[int | None, str] = {}
        for number in sorted(self.plan.as_of):
            lookup, states = self.lineage.lookups[number], relations[self._name(number)]
            before = joins.get(lookup.parent, "" if lookup.supplier == name else None)
            if before is None or not states:
                continue
            alias = aliases[number] = f"j{number}"
            tie = sql.equal(
                alias, aliases.get(lookup.parent, "r"), lookup.columns, lookup.other_columns
            )
            joins[number] = f"{before} JOIN {states} AS {alias} ON {tie}"
            times += [
                f"""(
                    SELECT r._record, {alias}.{end} FROM {records} AS r {joins[number]}
                    WHERE {alias}.{end} > r.__start AND year({alias}.{end}) < 9999
                )"""
                for end in ("__from", "__to")
            ]
        return self.changes.scratch(
            "timed",
            f"""
            SELECT r.*, t.__as_of FROM {records} AS r
            JOIN (SELECT DISTINCT * FROM {sql.union(times)} AS t) AS t ON t._record = r._record
            """,
        )

    def _select(self, text: str, relations: Mapping[str, Relation]) -> str:
        """The Query's SQL over these relations, with our names for its columns."""
        marks = dict(zip(TRACED, ["BIGINT", "TINYINT", "TIMESTAMP"], strict=True))
        marks |= {"__from": "TIMESTAMP", "__to": "TIMESTAMP"}
        sources = {f"__records_{name}": name for name in self.plan.supplies}
        sources |= {self._name(n): one.source for n, one in enumerate(self.lineage.lookups)}
        named = {
            sql.quote(name.replace("__history", "__lookup")): f"SELECT * FROM {rows} AS r"
            for name, source in sources.items()
            for rows in [
                relations[name] or sql.values(self.inputs[source].source.columns | marks, [])
            ]
        }
        columns = sql.names([*self.query.columns, *TRACED, "__branch"])
        return f"({sql.steps(named, f'SELECT * FROM ({text}) AS q ({columns})')})"

    def _made(self, relations: Mapping[str, Relation]) -> Relation:
        names = sql.names(self.query.columns)
        typed = {c: f"CAST({sql.quote(c)} AS {kind})" for c, kind in self.query.columns.items()}
        rows = f"""
            SELECT {sql.selecting(typed)}, _record, _severity, __as_of, __branch
            FROM {self._select(self.lineage.sql, relations)} AS q
        """
        if self.lineage.is_distinct:
            rows = f"""
                SELECT {names}, min(_record) AS _record, max(_severity) AS _severity,
                       {_NO_TIME} AS __as_of, min_by(__branch, _record) AS __branch
                FROM ({rows}) AS q GROUP BY {names}, {sql.delivery_of("q")}
            """
        return self.changes.scratch("made", rows)

    def _numbered(self, made: Relation) -> Relation:
        """Give each of the rows that one record makes a `_record` of its own."""
        lineage, names = self.lineage, sql.names(self.query.columns)
        if not made or not (lineage.has_joins or lineage.expands or lineage.branches > 1):
            return made
        is_one = sql.hashed(["_record", "__as_of"])
        if not (several := self.changes.repeated(made, is_one)):
            return made
        has_several = f"{is_one} IN (SELECT hashed FROM {several})"
        parts = self.changes.keep(
            "parts",
            made.where(has_several).select(
                f"""r.*, row_number() OVER (
                    PARTITION BY _record, __as_of ORDER BY __branch, {names}
                ) - 1 AS __part"""
            ),
        )
        self._refuse_multiplied(parts)
        listed = f"{names}, _record + __part AS _record, _severity, __as_of, __branch"
        return together([made.where(f"NOT {has_several}"), parts.select(listed)])

    def _refuse_multiplied(self, parts: Relation) -> None:
        lineage, identity = self.lineage, self.target.grain.identity
        first = "SELECT min(_record) FROM {} AS r".format
        if record := self.changes.session.value(first(parts.where(f"__part = {PER_LINE}"))):
            message = f"It makes more than {PER_LINE} rows of this one record."
            raise QueryHalts("JoinMultiplied", message, record)
        is_open = any(self.inputs[lookup.source].is_open for lookup in lineage.lookups)
        if lineage.expands or not (is_open or identity):
            return
        same = sql.names(["_record", "__as_of", "__branch", *(() if is_open else identity)])
        repeated = f"(SELECT _record FROM {parts} AS r GROUP BY {same} HAVING count(*) > 1)"
        if record := self.changes.session.value(first(repeated)):
            message = (
                "A join finds several rows for this record, which would count it more than once. "
                "Join on the whole key of the joined source and declare that with key=, or sum "
                "its rows in a subquery."
            )
            raise QueryHalts("JoinMultiplied", message, record)

    def _refuse_second_records(self, relations: Mapping[str, Relation]) -> None:
        """Without a key, a second record for a joined row may correct the first, or add to it."""
        for number, lookup in enumerate(self.lineage.lookups):
            rows, columns = relations[self._name(number)], lookup.looked_up_by
            if not (rows and columns and self.inputs[lookup.source].is_open):
                continue
            if not (repeated := self.changes.repeated(rows, sql.hashed(columns))):
                continue
            rows = rows.where(f"{sql.hashed(columns)} IN (SELECT hashed FROM {repeated})")
            if lookup.supplier:
                wanted = relations[f"__records_{lookup.supplier}"]
                on = sql.equal("r", "s", lookup.columns, lookup.other_columns)
                rows = rows.where(
                    f"EXISTS (SELECT 1 FROM {wanted} AS s WHERE {on})" if wanted else "FALSE"
                )
            for value, first, second in self.changes.session.rows(
                f"""
                SELECT {sql.as_text(columns)}, min(_record), max(_record) FROM {rows} AS r
                WHERE NOT {sql.any_null(columns)} GROUP BY {sql.names(columns)}
                HAVING count(*) > 1 ORDER BY 3 LIMIT 1
                """
            ):
                key = repr(columns[0] if len(columns) == 1 else list(columns))
                raise QueryHalts(
                    "JoinMultiplied",
                    f"A join finds several rows for {', '.join(columns)} {value!r}: this one, and "
                    f"{self.changes.place_of(first)}. If the later one corrects the earlier, set "
                    f"key={key} on the source {lookup.source!r}. If both count, set key=[] and "
                    "sum them in a subquery.",
                    second,
                )

    def _split_history(
        self, made: Relation, timed: Mapping[str, Relation]
    ) -> tuple[Relation, Relation]:
        """Each record's first row, and all rows of the records that have several times."""
        times = together(list(timed.values()), ["_record", "__as_of"])
        if not times or not (several := self.changes.repeated(times, "_record")):
            return made, Relation()
        has_several = f"{sql.origin_of('r')} IN (SELECT hashed FROM {several})"
        rows = self.changes.keep("rows", made.where(has_several))
        if not rows:
            return made, Relation()
        outcome = f"CASE WHEN m._record IS NULL THEN '{LEFT_OUT}' END"
        rejoined = self.changes.scratch(
            "rejoined",
            f"""
            SELECT {sql.names(self.query.columns, "m")}, r._record, {outcome} AS __outcome,
                   t.__as_of
            FROM (SELECT DISTINCT _record FROM {rows}) AS r
            JOIN {times} AS t ON t._record = {sql.origin_of("r")}
            LEFT JOIN {rows} AS m ON m._record = r._record AND m.__as_of = t.__as_of
            """,
        )
        columns = [*self.query.columns, "_record", "_severity"]
        first = rows.first_of_each(("_record",), "__as_of")
        return together([made.where(f"NOT {has_several}"), first], columns), rejoined

    def _completed(self, made: Relation, supplied: Mapping[str, Relation]) -> Relation:
        listed = sql.nulls(FED) | {
            c: f"r.{sql.quote(c)}" for c in (*self.query.columns, "_record", "_severity")
        }
        omitting = [rows for name, rows in supplied.items() if self.inputs[name].feed.omittable]
        omitted = together(omitting, ["_record", "__omitted"]).where("__omitted IS NOT NULL")
        if not made or not omitted:
            return made.select(sql.selecting(listed))
        origin = f"{made} AS r LEFT JOIN {omitted} AS o ON o._record = {sql.origin_of('r')}"
        listed["__omitted"] = "o.__omitted"
        return Relation(f"(SELECT {sql.selecting(listed)} FROM {origin})", made.count)

    def _unmade(
        self, name: str, records: Relation, made: Relation, relations: Mapping[str, Relation]
    ) -> list[Relation]:
        """Rows for the records that a join drops, and for those that WHERE does if that matters."""
        lineage, changes = self.lineage, self.changes
        matters = self.plan.supplies[name].left_out != "is ignored"
        if not (lineage.joined or (matters and (lineage.filters or lineage.has_joins))):
            return []
        origins = made.select(f"{sql.origin_of('r')} AS _record")
        if lineage.is_distinct:
            origins = Relation(self._select(lineage.sql, relations), records.count)
        if not (lost := changes.keep("lost", records.without(origins))):
            return []
        unjoined = Relation()
        if lineage.joined and lineage.eligible:
            some = {
                key: rows.among(lost) if key.startswith("__records") else rows
                for key, rows in relations.items()
            }
            eligible, joined = (
                Relation(self._select(text, some), lost.count)
                for text in (lineage.eligible, lineage.joined)
            )
            unjoined = changes.keep("unjoined", lost.among(eligible).without(joined))
        left_out = lost.without(unjoined) if matters else Relation()
        rows = [self._unrun(name, left_out, LEFT_OUT)]
        if marked := self._is_marked_deleted(name):  # A deletion waits for no joined row.
            rows.append(self._unrun(name, unjoined.where(marked), None))
            unjoined = unjoined.where(f"NOT {marked}")
        return [self._unrun(name, unjoined, UNJOINED), *rows]

    def _is_marked_deleted(self, name: str) -> str | None:
        """The table's own `deleted_when`, as a condition on a supplier's record."""
        grain = self.target.grain.in_source(self.lineage.passed_on[name])
        return grain.is_marked_deleted() if grain and grain.deleted_when else None

    def _unrun(self, name: str, records: Relation, outcome: str | None) -> Relation:
        """Records that make no row, with the columns that the SQL would have passed on."""
        listed = sql.nulls(self.query.columns | FED)
        listed |= {c: f"r.{sql.quote(own)}" for c, own in self.lineage.passed_on[name].items()}
        listed |= {"_record": "r._record", "_severity": "r._severity"}
        listed["__outcome"] = f"CAST({sql.literal(outcome)} AS VARCHAR)"
        if outcome == UNJOINED:
            listed["__text"] = sql.as_json(self.inputs[name].source.columns, "r")
        elif not outcome:
            listed["__text"] = "r.__text"
        return records.select(sql.selecting(listed))


def _tied(records: Relation, lookup: JoinedSource, rows: Relation) -> Relation:
    """The records that join some of these rows of a joined source."""
    listed = dict(zip(lookup.other_columns, sql.qualified(lookup.columns, "r"), strict=True))
    return records.matching(rows.select(sql.selecting(listed)), list(listed))
