"""Test a star's declarations on made-up files, away from everything real."""

from copy import deepcopy
from dataclasses import MISSING, fields
from datetime import UTC, datetime
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any, Self

from warehouse.api import Warehouse
from warehouse.declarations.source import Source
from warehouse.engines import choose_engine
from warehouse.pipeline.load import Load
from warehouse.problems import DeclarationError, WrongCall, suggest
from warehouse.project import Project
from warehouse.quality.batch import Options
from warehouse.quality.outcome import Outcome

__all__ = ["Sandbox"]

# A sandbox loads a copy of the star. The copy has the settings that say what records mean, and
# none that says where they come from or go. A setting in neither list is refused, so that a new
# connector cannot reach the outside world by being forgotten here.
COPIED = {
    Warehouse: "dimensions facts bridges marts audits timezone errors calendar",
    Source: """
        name schema system on_error not_future zero_or_blank error_limit key changed_at deleted_when
        unchanged order overlap files rewritten from_path rename sheet nulls date_format decimal
        round encoding separator header timezone widths reader control footer
    """,
}
LEFT_BEHIND = {Warehouse: "root engine mirrors", Source: "database location asset deps"}


class Sandbox:
    """A context manager that loads a star in a temporary folder, and deletes the folder after.

        with Sandbox(star) as box:
            box.land("sales/1.csv", "sale_id,amount\\nS1,10\\n")
            assert box.load().status == "published"
            assert box.rows("SELECT sale_id, amount FROM fact_sales") == [("S1", 10)]

    It always runs on DuckDB, and never touches the project's `data/` or `landing/`, a Trino
    cluster or a mirror. Every source reads only the files that `land` gives it, even one that is
    declared with a database, a location or an upstream asset.
    """

    def __init__(self, star: Warehouse) -> None:
        if not isinstance(star, Warehouse):
            raise WrongCall(f"Sandbox takes a Warehouse, not a {type(star).__name__}.")
        self._declared = star
        self._folder: TemporaryDirectory[str] | None = None

    def __enter__(self) -> Self:
        copies = {id(one): Source(**_settings(one, Source)) for one in self._declared.sources}
        settings = deepcopy(_settings(self._declared, Warehouse), copies)
        self._folder = TemporaryDirectory(prefix="warehouse-sandbox-")
        self._star = Warehouse(**settings, root=self.root)
        return self

    def __exit__(self, *failure: object) -> None:
        if self._folder:
            self._folder.cleanup()
        self._folder = None

    @property
    def root(self) -> Path:
        """The temporary folder, which holds the sandbox's own `landing/` and `data/`."""
        if not self._folder:
            raise WrongCall("Use the sandbox inside `with Sandbox(star) as box:`.")
        return Path(self._folder.name)

    def land(self, path: str, text: str | bytes) -> Path:
        """Deliver a file, or replace one, and return where it is.

        `path` is the source's name and then the file's, such as `"sales/1.csv"`. `text` is written
        in the source's encoding. Give bytes for a format such as Parquet or Excel.
        """
        landing, relative = _LocalProject(self.root).landing, PurePath(path)
        if relative.anchor or ".." in relative.parts or len(relative.parts) < 2:
            raise WrongCall(f"Cannot land {path!r}. Give a source and a file, as in 'sales/1.csv'.")
        sources, name = {source.name: source for source in self._star.sources}, relative.parts[0]
        if name not in sources:
            raise WrongCall(f"There is no source named {name!r}. {suggest(name, sources)}")
        file = landing / relative
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode(sources[name].encoding) if isinstance(text, str) else text)
        return file

    def load(self, *, accept: str | None = None, now: datetime | None = None) -> Outcome:
        """Load the files that have landed, as `warehouse load` does.

        The outcome's `status` is `"published"`, `"blocked"` or `"nothing new"`, and its `reasons`
        say why a batch is blocked. `accept` is the reason that `warehouse load --accept` takes.
        `now` is the time of the load, in UTC unless it has a time zone.
        """
        project = _LocalProject(self.root)
        if now and now.tzinfo:
            now = now.astimezone(UTC).replace(tzinfo=None)
        engine, options = choose_engine(None, project.database), Options(accept=accept, now=now)
        with Load(self._star, project, engine, options) as load:
            return load.run()

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """The result of a query. Tables in `presentation` and `quality` need no schema name."""
        reader = choose_engine(None, _LocalProject(self.root).database).read()
        if reader is None:
            raise WrongCall("Nothing has been loaded yet. Call land() and then load() first.")
        with reader:
            reader.rows("SET search_path = 'star.presentation,star.quality'")
            return reader.rows(sql)


class _LocalProject(Project):
    @property
    def engine_url(self) -> None:
        """DuckDB, whatever WAREHOUSE_ENGINE says."""


def _settings(declaration: Warehouse | Source, kind: Any) -> dict[str, Any]:
    """The settings that the sandbox's copy of a declaration has."""
    copied, left_behind = COPIED[kind].split(), LEFT_BEHIND[kind].split()
    for field in fields(declaration):
        if field.init and field.name not in (*copied, *left_behind):
            default = field.default if field.default_factory is MISSING else field.default_factory()
            if getattr(declaration, field.name) != default:
                raise DeclarationError(
                    f"{declaration}: a sandbox cannot tell whether {field.name}= reaches outside "
                    "it. Test a star that is declared without that setting."
                )
    return {f.name: getattr(declaration, f.name) for f in fields(kind) if f.name in copied}
