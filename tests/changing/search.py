"""Search all that a warehouse stores for some text, as raw bytes and decoded."""

import os
from pathlib import Path

import duckdb


def stored_text(site):
    """Where the warehouse stores something, with what it stores there."""
    folders = [site.project.data]
    if site.url:  # The test cluster keeps its Iceberg tables and the staged files side by side.
        prefix = site.url.rpartition("=")[2]
        cluster = Path(os.environ["WAREHOUSE_STAGING"]).parent
        folders += [*cluster.glob(f"iceberg/{prefix}*"), *cluster.glob(f"staging/*/{prefix}*")]
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        yield path, path.read_bytes()
        if path.read_bytes()[:4] == b"PAR1":
            yield (
                path,
                repr(duckdb.execute("FROM read_parquet(?)", [str(path)]).fetchall()).encode(),
            )
    for table, rows in site.snapshot("presentation", "quality", "history", "ledger").items():
        yield table, repr(rows).encode()


def found(site, *values):
    """Each place that holds one of the values, with that value."""
    return {(str(at), v) for at, text in stored_text(site) for v in values if v.encode() in text}
