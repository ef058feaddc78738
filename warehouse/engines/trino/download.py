"""Copy the published star into a DuckDB file, for a plan, which may not write to the cluster."""

from contextlib import closing
from pathlib import Path

from warehouse.engines.base import Engine
from warehouse.engines.duckdb.session import DuckDB
from warehouse.engines.trino.address import Address
from warehouse.engines.trino.client import Client
from warehouse.engines.trino.pointer import read_pointer
from warehouse.problems import Problem
from warehouse.sql import names

_LOG = "ledger.log_"


def download(address: Address, folder: Path) -> Engine:
    import polars as pl

    local = DuckDB(folder / "published.duckdb")
    with closing(Client(address)) as client, local.begin(folder) as session:
        pointer = read_pointer(client)
        for number, (name, table) in enumerate(pointer.published.tables.items() if pointer else ()):
            (pages := folder / f"download_{number}").mkdir()
            columns, is_log = table.columns, name.startswith(_LOG)
            if not is_log:
                session.create(name, columns)
            query = f"SELECT {names(columns)} FROM {address.shown(name)}"
            for page, rows in enumerate(client.pages(query) if table.stored_as else ()):
                frame = pl.DataFrame(rows, list(columns), orient="row", infer_schema_length=None)
                (part := pages / str(page)).mkdir()
                frame.write_parquet(part / "rows.parquet")
                session.stage(staged := f"download_{number}_{page}", part, columns)
                if is_log:
                    session.append_log(name.removeprefix("ledger."), columns, f"work.{staged}")
                else:
                    session.append(name, list(columns), f"SELECT * FROM work.{staged}")
        if pointer and (now := read_pointer(client)) and now.published != pointer.published:
            raise Problem("A batch was published while the warehouse was being read.")
        session.publish()
    return local
