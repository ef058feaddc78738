"""Extract a database's table or query to a Parquet work file.

PostgreSQL can say which rows were written since the last extract (`postgres/marks.py`). Any other
database is read whole (`fetching.py`), and `changed_rows.py` then finds the rows that are new.
"""

import re
from pathlib import Path

import polars as pl

from warehouse.declarations.source import Source
from warehouse.declarations.sources.databases import Postgres
from warehouse.project import Project
from warehouse.sources.contents import hash_file
from warehouse.sources.databases import changed_rows, failures, postgres
from warehouse.sources.delivery import Extract


def extract(source: Source, project: Project, mark: str | None, target: Path) -> Extract | None:
    database = source.database
    assert database is not None
    if isinstance(database, Postgres) or re.match("postgres", failures.url_of(database)):
        found = postgres.extract(source, mark, target)
        if found.mark or not database.cursor:
            has_rows = pl.scan_parquet(target, glob=False).select(pl.len()).collect().item()
            return Extract(hash_file(target), *found) if has_rows or not mark else None
    else:
        from warehouse.sources.databases import fetching  # SQLAlchemy is slow to import.

        fetching.fetch(source, database, target)
    if database.cursor:
        return changed_rows.keep_changed(target, mark, project.data / ".cache/rows" / source.name)
    return Extract(changed_rows.content_of(target))
