"""Give back the room of what no reader can see: tables, row versions, snapshots and small files."""

from warehouse.engines.trino.address import STORE
from warehouse.engines.trino.client import Client
from warehouse.engines.trino.manifest import Manifest, number_of
from warehouse.engines.trino.pointer import POINTER
from warehouse.sql import literal, literals


def drop_unused(client: Client, version: int, kept: set[str]) -> None:
    """Drop the other tables made up to this version: scratch, abandoned and replaced ones."""
    address = client.address
    client.together(
        f"DROP TABLE IF EXISTS {address.stored(name)}"
        for (name,) in client.rows(f"SHOW TABLES FROM {address.schema(STORE)}")
        if 0 < (number_of(name) or 0) <= version and name not in kept
    )


def erasure(stored: str, manifest: Manifest) -> str:
    """The statement that deletes the rows that are neither in this version nor to come."""
    void = literals(manifest.void or [0])
    return f"""
        DELETE FROM {stored}
        WHERE __born IN ({void}) OR (__died <= {manifest.version} AND __died NOT IN ({void}))
    """


def compact(client: Client, published: Manifest, retention: str) -> None:
    """Leave only the published rows, with no void mark, in files of a good size."""
    tables = [client.address.stored(name) for name in sorted(published.stored)]
    client.together(erasure(table, published) for table in tables)
    if void := ", ".join(map(str, published.void)):
        client.together(f"UPDATE {t} SET __died = NULL WHERE __died IN ({void})" for t in tables)
    threshold = f"(retention_threshold => {literal(retention)})" if retention else ""
    tables.append(client.address.stored(POINTER))
    for step in ("optimize", f"expire_snapshots{threshold}", f"remove_orphan_files{threshold}"):
        client.together(f"ALTER TABLE {table} EXECUTE {step}" for table in tables)
