"""Get screened Parquet to the cluster: copy it to shared storage, and name it as a Hive table."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from warehouse.engines.trino.address import STAGING
from warehouse.engines.trino.client import Client
from warehouse.engines.trino.manifest import number_of, numbered, stored_types
from warehouse.problems import Problem, WrongCall
from warehouse.sql import Columns, literal, quote, selecting

_FILES_AT_ONCE = 4

# Hive has no TIME, and reads a TIMESTAMP by its catalog's own zone and precision. Text is exact.
_AS_TEXT = {"timestamp(6)": "%Y-%m-%d %H:%M:%S%.6f", "time(6)": "%H:%M:%S%.6f"}
_WIDENED = {"integer": pl.Int32, "bigint": pl.Int64, "varchar": pl.String}


class StagingArea:
    def __init__(self, client: Client) -> None:
        from fsspec.core import url_to_fs

        address, location = client.address, os.environ.get("WAREHOUSE_STAGING")
        if not location:
            raise WrongCall(
                "Set WAREHOUSE_STAGING to a folder or an object-store URL that both this machine "
                "and every Trino node can reach, such as s3://bucket/staging."
            )
        location = location if "://" in location else f"file://{Path(location).absolute()}"
        catalog = os.environ.get("WAREHOUSE_STAGING_CATALOG") or "hive"
        _check_catalog(client, catalog)
        name = f"{address.prefix}{STAGING}"
        self.client, self._schema = client, f"{quote(catalog)}.{quote(name)}"
        self._url = f"{location.rstrip('/')}/{address.catalog}/{name}"
        try:
            self._files, self._root = url_to_fs(self._url)
        except (ImportError, ValueError) as error:
            raise Problem(f"Cannot use WAREHOUSE_STAGING: {error}") from None
        client.rows(f"CREATE SCHEMA IF NOT EXISTS {self._schema}")

    def stage(self, name: str, version: int, folder: Path, columns: Columns) -> str:
        """Return the query that reads the files. Hive is fussy about names, so they are numbers."""
        name, kinds = numbered(name, version), list(stored_types(columns).values())
        written = [_written(c, kind).alias(f"c{n}") for n, (c, kind) in _pairs(columns, kinds)]

        def copy(file: Path) -> None:
            with file.open("rb") as local:
                frame = pl.read_parquet(local).select(written)
            with self._files.open(f"{self._root}/{name}/{file.name}", "wb") as remote:
                frame.write_parquet(remote, compression="snappy")

        try:
            self._files.makedirs(f"{self._root}/{name}", exist_ok=True)
            with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
                list(pool.map(copy, folder.glob("*.parquet")))
        except Exception as error:  # Each object store's library has errors of its own.
            raise Problem(f"Cannot write to WAREHOUSE_STAGING: {error}") from None
        typed = (f"c{n} {'varchar' if kind in _AS_TEXT else kind}" for n, kind in enumerate(kinds))
        table = f"{self._schema}.{quote(name)}"
        self.client.rows(
            f"""
            CREATE TABLE {table} ({", ".join(typed)})
            WITH (format = 'PARQUET', external_location = {literal(f"{self._url}/{name}")})
            """
        )
        read = {c: f"CAST(c{n} AS {kind})" for n, (c, kind) in _pairs(columns, kinds)}
        return f"SELECT {selecting(read)} FROM {table}"

    def clear(self, version: int) -> None:
        """Remove what this session has staged, and whatever earlier ones left."""

        def is_over(name: str) -> bool:
            return 0 < (number_of(name) or 0) <= version

        tables = [name for (name,) in self.client.rows(f"SHOW TABLES FROM {self._schema}")]
        self.client.together(
            f"DROP TABLE IF EXISTS {self._schema}.{quote(name)}" for name in filter(is_over, tables)
        )
        try:
            self._files.invalidate_cache()
            if self._files.exists(self._root):
                for path in filter(is_over, self._files.ls(self._root, detail=False)):
                    self._files.rm(path, recursive=True)
        except Exception as error:
            raise Problem(f"Cannot clear WAREHOUSE_STAGING: {error}") from None


def _check_catalog(client: Client, catalog: str) -> None:
    connectors = dict(
        client.rows("SELECT catalog_name, connector_name FROM system.metadata.catalogs")
    )
    usable = sorted(name for name, connector in connectors.items() if "hive" in connector)
    if catalog.lower() not in usable:
        raise WrongCall(
            f"Trino has no Hive catalog named {catalog}. Set WAREHOUSE_STAGING_CATALOG to one that "
            f"can read WAREHOUSE_STAGING. This user sees {', '.join(usable) or 'none'}."
        )


def _pairs(columns: Columns, kinds: list[str]) -> "enumerate[tuple[str, str]]":
    return enumerate(zip(columns, kinds, strict=True))


def _written(name: str, kind: str) -> pl.Expr:
    column = pl.selectors.by_name(name).as_expr()
    if kind in _AS_TEXT:
        return column.dt.to_string(_AS_TEXT[kind])
    return column.cast(_WIDENED[kind]) if kind in _WIDENED else column
