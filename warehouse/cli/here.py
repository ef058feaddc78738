"""The project in the current folder: its declarations, and its engine without importing them."""

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash

from warehouse.cli import discovery
from warehouse.cli.output import say
from warehouse.engines import choose_engine
from warehouse.engines.base import Engine, Reader
from warehouse.problems import Problem
from warehouse.project import Landing, Project
from warehouse.sources.connectors.unread import landing_warnings
from warehouse.sources.landing import landed_files

if TYPE_CHECKING:
    from warehouse.api import Warehouse
    from warehouse.log.deliveries.ledger import Ledger


def root() -> Path:
    """The folder in which the command is run, once it is known to be a project's."""
    discovery.target()
    return Path.cwd()


def declared_star(*, remember: bool = True) -> "Warehouse":
    star = discovery.find_star()
    if not is_default_module():
        return star
    modules = _own_modules()
    known = {
        "modules": modules,
        "code": _code_stamp(modules),
        "root": str(star.root),
        "engine": star.engine,
        "sources": _patterns(star),
        "tables": _tables(star),
        "has_mirrors": bool(star.mirrors),
        # Only the declarations know other ways to list files. A location may hold a password.
        "is_plain": set(star.project.landings.values()) <= {Landing()},
    }
    if remember:
        Project(root()).remember("declarations", known)
    return star


def is_default_module() -> bool:
    return discovery.target() == (discovery.DEFAULT, "star")


def unchanged_code() -> str | None:
    """A stamp of the declarations, if they are as they were when last imported."""
    known = Project(root()).recall("declarations") if is_default_module() else {}
    return known["code"] if known and known["code"] == _code_stamp(known["modules"]) else None


def watch_code() -> Callable[[], bool]:
    """A test of whether the declarations have changed since now, for a process that stays."""
    stamp = _code_stamp(modules := _own_modules())
    return lambda: _code_stamp(modules) != stamp


def project() -> Project:
    known = Project(root()).recall("declarations")
    if not (known.get("is_plain") and unchanged_code()):
        return declared_star().project
    return Project(Path(known["root"]), known["engine"])


def file_patterns() -> dict[str, str | None]:
    """The `files` of each source that reads files."""
    if not unchanged_code():
        return _patterns(declared_star())
    return dict(Project(root()).recall("declarations")["sources"])


def declared_tables() -> list[str]:
    if not unchanged_code():
        return _tables(declared_star())
    return list(Project(root()).recall("declarations")["tables"])


def update_mirrors() -> None:
    if unchanged_code() and not Project(root()).recall("declarations").get("has_mirrors"):
        return
    from warehouse.mirrors import catch_up

    star = declared_star()
    engine = engine_of(star.project)
    catch_up(star, star.project, engine, lambda: say("Waiting for a load to finish.", err=True))


def warn_of_unread_files(project: Project) -> None:
    for sentence in landing_warnings(project, file_patterns()):
        say(f"Warning: {sentence}", colour="yellow", err=True)


def warn_of_waiting_files(ledger: "Ledger", sources: Iterable[str]) -> None:
    patterns = file_patterns()
    for source in sources:
        for sentence in ledger.folder(source, patterns[source]).warnings():
            say(f"Warning: {sentence}", colour="yellow", err=True)


def engine_of(project: Project) -> Engine:
    return choose_engine(project.engine_url, project.database)


def published() -> Reader:
    """The warehouse, for a command that has nothing to say without one."""
    from warehouse.log.state import State

    reader = engine_of(project()).read()
    if reader is None:
        raise Problem("There is no warehouse yet. Run `warehouse load` first.")
    State.read(reader)
    return reader


def _patterns(star: "Warehouse") -> dict[str, str | None]:
    return {source.name: source.files for source in star.sources if not source.is_extracted}


def _own_modules() -> list[str]:
    files = (getattr(module, "__file__", None) or "" for module in list(sys.modules.values()))
    return sorted(file for file in files if discovery.is_own(Path(file)))


def _tables(star: "Warehouse") -> list[str]:
    return [table.table for table in star.tables] + [mart.table for mart in star.marts]


def _code_stamp(modules: list[str]) -> str:
    """Covers what declarations are likely to be made from: the project's code and variables."""
    folder = root()
    files = [file for name in ("assets", "checks") for file in landed_files(folder / name)]
    stamps = [file.stamp for file in files if "__pycache__" not in file.name]
    for path in (*map(Path, modules), *sorted(folder.glob("*.*")), Path(__file__)):
        stamps += (
            [f"{path} {path.stat().st_ctime_ns}"] if path.is_file() and path.suffix in _CODE else []
        )
    variables = sorted(item for item in _ENVIRONMENT.items() if item[0] not in ("_", "OLDPWD"))
    return xxhash.xxh3_64_hexdigest(ascii((folder, stamps, variables)).encode())


_CODE = (".py", ".sql", ".toml", ".yaml", ".yml", ".json")
_ENVIRONMENT = dict(os.environ)
