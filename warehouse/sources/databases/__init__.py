"""Extract a database's table or query to a Parquet work file."""

from pathlib import Path

import polars as pl

from warehouse.declarations.source import Source
from warehouse.project import Project
from warehouse.sources.contents import hash_file
from warehouse.sources.databases import postgres
from warehouse.sources.delivery import Extract


def extract(source: Source, project: Project, mark: str | None, target: Path) -> Extract | None:
    new_mark, is_whole = postgres.extract(source, mark, target)
    if mark and not pl.scan_parquet(target, glob=False).select(pl.len()).collect().item():
        return None
    return Extract(hash_file(target), new_mark, is_whole)
