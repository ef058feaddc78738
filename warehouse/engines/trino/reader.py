"""Queries on the published star, through the views that every other reader uses."""

from contextlib import closing
from pathlib import Path
from typing import Any

from warehouse.engines.base import Reader
from warehouse.engines.trino.address import Address
from warehouse.engines.trino.client import Client
from warehouse.engines.trino.dialect.translation import Translator
from warehouse.engines.trino.manifest import Manifest
from warehouse.engines.trino.pointer import read_pointer


def over_views(address: Address, manifest: Manifest) -> Translator:
    translator = Translator(lambda table: f"SELECT * FROM {address.shown(table)}")
    for name, table in manifest.tables.items():
        translator.learn(name, table.columns)
    return translator


def published_version(address: Address) -> int:
    with closing(Client(address)) as client:
        pointer = read_pointer(client)
    return pointer.published.version if pointer else 0


def open_reader(address: Address) -> Reader | None:
    client = Client(address)
    pointer = read_pointer(client)
    if pointer and pointer.published.version:
        return TrinoReader(client, pointer.published)
    client.close()
    return None


class TrinoReader(Reader):
    def __init__(self, client: Client, manifest: Manifest) -> None:
        self.client, self.manifest = client, manifest
        self.translator = over_views(client.address, manifest)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.client.rows(self.translator.query(sql))

    def result(self, sql: str) -> Any:
        return self.client.frame(self.translator.query(sql))

    def column_types(self, table: str) -> dict[str, str]:
        return self.client.columns(f"SELECT * FROM {self.client.address.shown(table)}")

    def export(self, sql: str, folder: Path) -> int:
        import polars as pl

        query, count = self.translator.query(sql), 0
        names = list(self.client.columns(query))
        for rows in self.client.pages(query):
            frame = pl.DataFrame(rows, names, orient="row", infer_schema_length=None)
            frame.write_parquet(folder / f"{count}.parquet")
            count += len(rows)
        return count

    def tables(self) -> set[str]:
        return self.manifest.names

    def close(self) -> None:
        self.client.close()
