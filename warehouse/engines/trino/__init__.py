"""The engine for a Trino cluster with an Iceberg catalog. docs/guides/trino.md has its design.

Iceberg commits one table at a time, so each stored row says in which versions of the star it
lives, readers' views filter on a one-row pointer, and publishing moves the pointer.
"""

from pathlib import Path

from warehouse.engines.base import Engine, Reader, Session
from warehouse.engines.trino.address import Address


class Trino(Engine):
    def __init__(self, url: str) -> None:
        self.address = Address.parse(url)

    def read(self) -> Reader | None:
        from warehouse.engines.trino.reader import open_reader

        return open_reader(self.address)

    def version(self) -> object:
        from warehouse.engines.trino.reader import published_version

        return published_version(self.address)

    def begin(self, folder: Path) -> Session:
        from warehouse.engines.trino.session import TrinoSession

        return TrinoSession(self.address, folder)

    def rehearse(self, folder: Path) -> Session:
        from warehouse.engines.trino.download import download

        return download(self.address, folder).rehearse(folder)
