"""What each forked command finds already imported, which spares it most of its start-up."""

from importlib import import_module

for name in """
    pytest fsspec upath jinja2 duckdb sqlglot.dialects.duckdb sqlalchemy.dialects.sqlite
    pandera.polars pandera.backends.polars.builtin_checks
    dagster._core.storage.runs dagster._core.storage.event_log dagster._core.storage.schedules
    dagster._core.execution.execute_in_process
    warehouse.api warehouse.cli warehouse.orchestration.launch warehouse.report.answers
""".split():  # noqa: SIM905
    import_module(name)
