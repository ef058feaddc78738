"""What the Pandera schemas say about each column, for catalogues and for tables' comments."""

from collections.abc import Iterable
from typing import NamedTuple

from warehouse.declarations.queries.query import Query
from warehouse.declarations.source import Source
from warehouse.declarations.table import Table


class ColumnNote(NamedTuple):
    description: str | None
    is_nullable: bool

    @property
    def comment(self) -> str:
        """For example `What was billed (not null)`."""
        nullability = "nullable" if self.is_nullable else "not null"
        return f"{self.description} ({nullability})" if self.description else nullability


def column_notes(origin: Source | Query) -> dict[str, ColumnNote]:
    """A Query's column has the description of the source's column that it hands on."""
    if isinstance(origin, Source):
        described = {name: column.description for name, column in origin.schema.columns.items()}
    else:
        described = {name: _handed_on(origin, name) for name in origin.columns}
    return {name: ColumnNote(text, origin.may_be_null(name)) for name, text in described.items()}


def _handed_on(query: Query, column: str) -> str | None:
    if (own := getattr(query, "schema", None)) and column in own.columns:
        return own.columns[column].description
    if not query.lineage:
        return None
    there = {name: passed.get(column) for name, passed in query.lineage.passed_on.items()}
    there |= {one.source: column for one in query.lineage.lookups if column in one.feeds}
    found = (source.schema.columns.get(there.get(source.name)) for source in query.sources)
    return next((one.description for one in found if one and one.description), None)


def table_comments(tables: Iterable[Table]) -> dict[str, dict[str, str]]:
    """For each table whose schema describes anything: its columns' comments, and its own as ""."""
    comments = {}
    for table in tables:
        notes = {
            c: note for c, note in column_notes(table.source).items() if c in table.shown_columns
        }
        own = getattr(getattr(table.source, "schema", None), "description", None)
        if own or any(note.description for note in notes.values()):
            columns = {column: note.comment for column, note in notes.items()}
            comments[f"presentation.{table.table}"] = {"": own or ""} | columns
    return comments
