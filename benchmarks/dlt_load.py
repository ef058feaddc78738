"""dlt's side of `connectors.py`: load one origin into DuckDB, in one of its fast setups."""

import os
import sys

import dlt

os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "EXTRACT__WORKERS": "8"}
setup = sys.argv[1]

if setup.startswith("connectorx"):
    from dlt.sources.sql_database import sql_table

    kind = "arrow_stream" if setup == "connectorx, streamed" else "arrow"
    sales = sql_table(
        os.environ["SHOP_URL"],
        table="sales",
        backend="connectorx",
        chunk_size=100_000,
        reflection_level="full_with_precision",
        backend_kwargs={"return_type": kind},
    )
else:
    from dlt.sources.filesystem import filesystem, read_csv_duckdb

    files = filesystem(os.environ["SALES_LOCATION"], file_glob="*.csv", files_per_page=25)
    if setup == "DuckDB's reader":
        reader = read_csv_duckdb(chunk_size=100_000, use_pyarrow=True)
    else:
        from pyarrow import csv

        @dlt.transformer
        def reader(page):
            for file in page:
                with file.open() as stream:
                    yield csv.read_csv(stream)

    sales = (files | reader.parallelize()).with_name("sales")

destination = dlt.destinations.duckdb("shop.duckdb")
pipeline = dlt.pipeline("shop", pipelines_dir="state", destination=destination, dataset_name="raw")
pipeline.run(sales, loader_file_format="parquet")
