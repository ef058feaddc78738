"""Say what was guessed about one table, and why."""

from collections.abc import Iterator

from warehouse.scaffold.proposal import Column, Proposal


def guesses(table: Proposal) -> Iterator[str]:
    if table.key:
        yield f"Key {_listed(table.key)}: {table.key_reason}."
    else:
        yield "No key: every record is kept. If records get corrected, give it key=."
    if table.changed_at:
        yield f"{table.changed_at.name} says when a record changed."
    if table.type2:
        yield f"History is kept of {_listed(table.type2)}: it differs between a member's records."
    if table.header:
        yield f"Takes {_listed(table.borrowed)} from its header in {table.header.target.source}."
    if table.date:
        yield f"Dated by {table.date.name}."
    elif not table.is_dimension:
        yield "No date: no column is sure to say when a record happened."
    for link in table.links:
        found = "all" if link.share == 1 else f"{int(link.share * 1000) / 10}%"
        rest = "; the rest get placeholders" * (link.share < 1 and not link.nobody)
        yield f"{_listed(link.columns)} refers to {link.target.name}: {found} found there{rest}."
    if table.is_steady:
        total = f" or sum of {table.measure.name}" if table.measure else ""
        yield f"Volume rules flag a day with an unusual count{total}."
    if not table.cut_from:
        yield from _about_files(table)


def _about_files(table: Proposal) -> Iterator[str]:
    yield from table.notes
    if table.outline.has_header and not all(map(str.strip, table.outline.cells[:-1])):
        yield "A column with no header is not stored."
    yield from (f"{column.name}: {column.note}" for column in table.columns if column.note)


def _listed(columns: list[Column]) -> str:
    return ", ".join(column.name for column in columns)
