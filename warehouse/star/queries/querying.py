"""Run a Query's SQL over some of the stored records, and see what its joins lose or multiply."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from warehouse import sql
from warehouse.declarations.query import Query
from warehouse.log.work import Work, together
from warehouse.pipeline.batch import Batch
from warehouse.problems import QueryFailed
from warehouse.quality.findings import Failure, Place
from warehouse.records import PER_LINE
from warehouse.star.holder import Holder

if TYPE_CHECKING:
    from warehouse.declarations.lineage import JoinedSource

Supplied = dict[str, Work]
"""Some of the stored records of each source that supplies records."""

_UNNAMED = f"r._record, {sql.as_text([])} AS record_id, {sql.as_text([])} AS record_time"


class Runner:
    """`kept` are the holders of the Query's sources, by source."""

    def __init__(self, batch: Batch, query: Query, kept: dict[str, Holder], place: Place) -> None:
        self.batch, self.query, self.kept, self.place = batch, query, kept, place
        self.lineage = query.lineage
        self.columns = [*query.columns, "_record", "_severity"]
        self.has_failed = False

    def derive(self, supplied: Supplied, *, as_before: bool = False) -> Work:
        """The rows of these records. `as_before` joins them as if this batch had not come."""
        if not any(supplied.values()):
            return Work()
        try:
            derived = self._run(supplied, as_before)
        except QueryFailed as error:
            if not self.has_failed:
                self._halt_at(error, supplied, as_before)
            self.has_failed = True
            return Work()
        if derived and not as_before and (self.lineage.unfiltered or self.lineage.expands):
            self._halt_if_multiplied(derived)
        return derived

    def stored(self, narrow: Callable[[Work], Work]) -> Supplied:
        """Some of the records that the suppliers have stored."""
        tables = {name: self.kept[name].records for name in self.lineage.suppliers}
        return {name: narrow(self.batch.table(table)) for name, table in tables.items()}

    def derive_again(self, wanted: Work) -> Work:
        return self.derive(self.stored(lambda r: r.among(wanted.origins()))).among(wanted)

    def dropped(self, supplied: Supplied, derived: Work) -> Supplied:
        """The records that a join loses. Those that a WHERE leaves out are not lost."""
        lineage = self.lineage
        if not lineage.unfiltered or not any(supplied.values()) or self.has_failed:
            return {}
        joined = Work(self._select(lineage.unfiltered, supplied, as_before=False), 1)
        if lineage.unfiltered == lineage.sql and not lineage.is_distinct:
            joined = derived.origins()
        return {
            name: self.batch.keep("dropped", rows.without(joined))
            for name, rows in supplied.items()
        }

    def report(self, naming: str, records: Work, reason: str, action: str, message: str) -> Work:
        """Log one failure of the Query's joins for each record, and return them."""
        failures = self.batch.scratch(
            "joins",
            f"""
            SELECT {naming}, {sql.literal(f"{self.query.name}.joins")} AS screen,
                   CAST(NULL AS VARCHAR) AS column_name, '{reason}' AS reason,
                   CAST(NULL AS VARCHAR) AS value, '{action}' AS action,
                   {sql.literal(message)} AS message
            FROM {records} AS r
            """,
        )
        self.batch.findings.log(self.place, failures)
        return failures

    def _run(self, supplied: Supplied, as_before: bool) -> Work:
        lineage, names = self.lineage, sql.names(self.query.columns)
        typed = {c: f"CAST({sql.quote(c)} AS {kind})" for c, kind in self.query.columns.items()}
        rows = f"""(
            SELECT {sql.selecting(typed)}, _record, _severity, __branch
            FROM {self._select(lineage.sql, supplied, as_before)} AS q
        )"""
        if lineage.is_distinct:
            rows = f"""(
                SELECT {names}, min(_record) AS _record, max(_severity) AS _severity,
                       min_by(__branch, _record) AS __branch
                FROM {rows} AS q GROUP BY {names}, {sql.delivery_of("q")}
            )"""
        part = "__branch"
        if lineage.expands:
            part = f"row_number() OVER (PARTITION BY _record ORDER BY __branch, {names}) - 1"
        numbered = f"""
            SELECT {names}, _record + {part} AS _record, _severity, {part} AS __part
            FROM {rows} AS q
        """
        return self.batch.scratch("derived", numbered)

    def _halt_at(self, error: QueryFailed, supplied: Supplied, as_before: bool) -> None:
        record, error = self._first_failing(supplied, as_before) or (None, error)
        cause = str(error).splitlines()[0]
        message = (
            f"{self.query}: {cause} Screen that value in the source's schema, or mend the SQL."
        )
        if record is None:
            failure = Failure(f"{self.query.name}.joins", "QueryFailed", "halt", message)
            self.batch.findings.report(self.place, [failure])
        else:
            self.report(
                _UNNAMED, Work(f"(SELECT {record} AS _record)", 1), "QueryFailed", "halt", message
            )

    def _first_failing(self, supplied: Supplied, as_before: bool) -> tuple[int, QueryFailed] | None:
        """The first record on which the SQL fails by itself, found by halving."""
        records, suspected = together([*supplied.values()], ["_record"]), "TRUE"
        while True:
            ends = f"SELECT min(_record), max(_record) FROM {records.where(suspected)} AS r"
            [(first, last)] = self.batch.session.rows(ends)
            if first is None:
                return None
            middle = (first + last) // 2
            suspected = f"_record BETWEEN {first} AND {middle}"
            try:
                self._run(
                    {name: rows.where(suspected) for name, rows in supplied.items()}, as_before
                )
                suspected = f"_record BETWEEN {middle + 1} AND {last}"
            except QueryFailed as error:
                if first == middle:
                    return first, error

    def _select(self, text: str, supplied: Supplied, as_before: bool) -> str:
        """The Query's SQL over these records, with our names for its columns."""
        suppliers = {
            name: supplied.get(name) or Work(self.kept[name].records, 1).where("FALSE")
            for name in self.lineage.suppliers
        }
        relations = {f"__records_{name}": rows for name, rows in suppliers.items()}
        for number, lookup in enumerate(self.lineage.lookups):
            relations[f"__lookup_{number}"] = self._visible(lookup, suppliers, as_before)
        defined = ", ".join(
            f"{sql.quote(name)} AS (SELECT * FROM {rows} AS r)" for name, rows in relations.items()
        )
        columns = sql.names([*self.columns, "__branch"])
        return f"(WITH {defined} SELECT * FROM ({text}) AS q ({columns}))"

    def _visible(self, lookup: "JoinedSource", suppliers: Supplied, as_before: bool) -> Work:
        """A joined source's rows: of those that share a key, the ones from the latest file."""
        kept = self.kept[lookup.source]
        rows = Work(kept.records, 1)
        if as_before:
            earlier = rows.where(f"_batch <> {self.batch.id}")
            rows = together([earlier, self.batch.retired_from(kept.records)], kept.record_columns)
        if lookup.supplier:
            on = sql.equal("r", "s", lookup.columns, lookup.supplier_columns)
            rows = rows.where(
                f"EXISTS (SELECT 1 FROM {suppliers[lookup.supplier]} AS s WHERE {on})"
            )
        if not (key := lookup.columns or kept.named_by):
            return rows
        latest = f"max({sql.delivery_of('r')}) OVER (PARTITION BY {sql.names(key)})"
        ranked = Work(f"(SELECT r.*, {latest} AS __latest FROM {rows} AS r)", 1)
        return ranked.where(f"{sql.delivery_of('r')} = __latest OR {sql.any_null(key)}")

    def _halt_if_multiplied(self, derived: Work) -> None:
        if self.lineage.expands:
            multiplied = f"""(
                SELECT _record - __part AS _record FROM {derived} WHERE __part = {PER_LINE}
            )"""
            message = f"It makes more than {PER_LINE} rows of this one record."
        else:
            multiplied = f"(SELECT _record FROM {derived} GROUP BY _record HAVING count(*) > 1)"
            message = (
                "A join finds several rows for this record, which would count it more than once. "
                "Mend the joined file, or join on its whole key."
            )
        self.report(_UNNAMED, Work(multiplied, 1), "JoinMultiplied", "halt", message)
