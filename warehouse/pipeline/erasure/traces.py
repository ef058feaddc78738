"""Where the declarations put a member's key, and which values beside it describe the member."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.reference import Reference
from warehouse.declarations.star import Star
from warehouse.declarations.table import Table
from warehouse.pipeline.changing.differences import measures
from warehouse.pipeline.erasure.lineage import Lineage, Value
from warehouse.pipeline.readers import grains_of

Key = tuple[Value, ...]
"""A member's key as a source's record has it: a value for each part."""
Columns = tuple[str, ...]


class Traces:
    """`identifier` is the dimension's key, or other columns by which references look it up."""

    def __init__(self, star: Star, dimension: Dimension, identifier: Sequence[str]) -> None:
        self.star, self.dimension, self.identifier = star, dimension, tuple(identifier)
        self.types = [dimension.columns[column] for column in identifier]
        self.lineages = {table: Lineage(table) for table in star.tables}
        self.own: list[Dimension] = []
        """The dimensions of which the person is a member, under this key."""
        self.in_tables: dict[tuple[Table, Columns], set[str]] = {}
        """Each table's columns that hold the key, with the columns to clear beside them."""
        self.in_records: dict[Key, set[str]] = {}
        """The same for each source's records."""
        if self.identifier == tuple(dimension.key):
            self._add_member(dimension)
        self._add_references(dimension, self.identifier)
        size = 0
        while size < (size := len(self.in_tables) + len(self.in_records)):
            self._spread()
        self._add_copies()

    @property
    def shared_parts(self) -> set[int]:
        """The parts of a composite key that stand for something else too, such as a store."""
        parts = {
            number
            for table, columns in self.in_tables
            for reference in table.references
            if tuple(reference.column) != columns and not self._finds_member(reference)
            for number, column in enumerate(columns)
            if column in reference.column
        }
        return parts if len(parts) < len(self.identifier) else set()

    @property
    def sources(self) -> set[str]:
        return {key[0].source for key in self.in_records}

    @property
    def all_types(self) -> set[str]:
        """The type of each column that holds a part of the key."""
        values = [value for key in self.in_records for value in key]
        types = {self.columns_of(v.source)[column] for v in values for column in v.columns}
        return types | {table.columns[c] for table, columns in self.in_tables for c in columns}

    def text(self, values: Iterable[str] = ()) -> str:
        """A key as one text, whichever columns have it. By default the dimension's own do."""
        parts = zip(list(values) or sql.qualified(self.identifier), self.types, strict=True)
        return sql.joined_as_text([f"TRY_CAST({value} AS {kind})" for value, kind in parts])

    def columns_of(self, source: str) -> sql.Columns:
        return next(one.columns for one in self.star.sources if one.name == source)

    def cleared(self) -> set[Value]:
        return {Value.of(key[0].source, c) for key, some in self.in_records.items() for c in some}

    def others_keys(self, source: str) -> set[str]:
        """A source's columns by which its records refer to members."""
        return {
            value.columns[0]
            for table, lineage in self.lineages.items()
            for reference in table.references
            for column in reference.column
            for value in lineage.inputs(column)
            if value.source == source
        }

    def unreached(self) -> set[Value]:
        """What goes into the member's attributes, and is not cleared."""
        keys = {Value.of(v.source, c) for key in self.in_records for v in key for c in v.columns}
        inputs = {
            value
            for dimension in self.own
            for column in dimension.columns.keys()
            - {*dimension.order_columns}
            - {*dimension.deleted_when, dimension.ends_at}
            for value in self.lineages[dimension].inputs(column)
        }
        return inputs - keys - self.cleared()

    def _finds_member(self, reference: Reference) -> bool:
        return reference.dimension in (self.dimension, *self.own)

    def _add_member(self, dimension: Dimension) -> None:
        if dimension in self.own:
            return
        self.own.append(dimension)
        attributes = dimension.columns.keys() - {*dimension.key}
        for key in self._add_columns(dimension, tuple(dimension.key), attributes):
            self.in_records[key] |= self._unused_elsewhere(key) - self._structural(key)
        self._add_references(dimension, tuple(dimension.key))

    def _add_references(self, dimension: Dimension, identifier: Columns) -> None:
        for table in self.star.tables:
            for reference in table.references:
                if reference.dimension is dimension and identifier in looked_up_by(reference):
                    self._add_columns(table, tuple(reference.column), reference.personal)

    def _add_columns(self, table: Table, columns: Columns, beside: Iterable[str]) -> list[Key]:
        """Note a table's copy of the key, and the records that it is made from."""
        self.in_tables.setdefault((table, columns), set()).update(beside)
        inputs = [value for column in beside for value in self.lineages[table].inputs(column)]
        keys = self._keys(table, columns)
        for key in keys:
            own = {v.columns[0] for v in inputs if (v.source, v.use) == (key[0].source, key[0].use)}
            self.in_records.setdefault(key, set()).update(own - self._structural(key))
        return keys

    def _keys(self, table: Table, columns: Columns) -> list[Key]:
        """The values that these columns are made from, and those that the SQL joins them to."""
        lineage = self.lineages[table]
        keys = [key for key in product(*map(lineage.values, columns)) if _is_of_one_record(key)]
        for key in keys:
            joined = _joined(key, [p for p in lineage.equalities if p[0].use == key[0].use])
            keys += [k for k in joined if all((k, k[0].use) != (o, o[0].use) for o in keys)]
        return keys

    def _spread(self) -> None:
        """Follow the key through every join, and into every table that it reaches."""
        for table, lineage in self.lineages.items():
            for key in list(self.in_records):
                for other in _joined(key, lineage.equalities):
                    self.in_records.setdefault(other, set())
                holding = ([c for c in table.columns if v in lineage.values(c)] for v in key)
                for columns in product(*holding):
                    self.in_tables.setdefault((table, columns), set())
        for table, columns in list(self.in_tables) if self.own else ():
            if isinstance(table, Dimension) and tuple(table.key) == columns:
                self._add_member(table)
            for reference in table.references:
                if tuple(reference.column) == columns and not reference.by:
                    self._add_member(reference.dimension)

    def _add_copies(self) -> None:
        """A table's other columns that are made from what is cleared in the same records."""
        for (table, columns), beside in self.in_tables.items():
            cleared = {
                (key[0].use, Value.of(key[0].source, column))
                for key in self._keys(table, columns)
                for column in self.in_records.get(key, ())
            }
            beside |= {
                column
                for column in table.columns.keys() - {*columns}
                if any((v.use, v) in cleared and v.is_plain for v in self.copies(table, column))
            }

    def copies(self, table: Table, column: str) -> list[Value]:
        """What a column would give away. A measure gives away only what it plainly copies."""
        lineage = self.lineages[table]
        return lineage.values(column) if column in measures(table) else lineage.inputs(column)

    def _supplied(self, source: str) -> Iterator[Table]:
        """The other tables whose rows are made of a source's records."""
        for table in self.star.tables:
            plan, first = self.star.plans.get(table.table), table.source.sources[0].name
            if table not in self.own and source in ((plan and plan.supplies) or [first]):
                yield table

    def _unused_elsewhere(self, key: Key) -> set[str]:
        name = key[0].source
        used = {v for table in self._supplied(name) for v in self.lineages[table].mentioned()}
        return {column for column in self.columns_of(name) if Value.of(name, column) not in used}

    def _structural(self, key: Key) -> set[str]:
        """The columns that identify and order a source's records, or that a fact counts on."""
        [source] = [source for source in self.star.sources if source.name == key[0].source]
        found = {column for value in key for column in value.columns}
        for grain in grains_of(self.star, source):
            found |= {*grain.identity, *grain.deleted_when, grain.ends_at or ""}
        for table in self._supplied(source.name):
            if table.source is source:
                personal = {c for reference in table.references for c in reference.personal}
                found |= {*measures(table), *table.placing_columns} - personal
        return found


def looked_up_by(reference: Reference) -> list[Columns]:
    """Each set of the dimension's columns that the reference's own columns may be equal to."""
    return [tuple(columns) for columns in reference.matched_with] if reference.column else []


def _is_of_one_record(key: Key) -> bool:
    return len({(value.source, value.use) for value in key}) == 1


def _joined(key: Key, equalities: list[tuple[Value, Value]]) -> list[Key]:
    parts = ([v for pair in equalities for v in _carried(part, *pair)] for part in key)
    return [other for other in product(*parts) if _is_of_one_record(other)]


def _carried(part: Value, left: Value, right: Value) -> Iterator[Value]:
    """What a part of the key is on the right, given that the left equals the right."""
    if part == left:
        yield right
    elif (
        left.is_plain
        and right.is_plain
        and (part.source, part.columns) == (left.source, left.columns)
    ):
        yield replace(right, sql=part.sql.replace(sql.quote(left.columns[0]), right.sql))
