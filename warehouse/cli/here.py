"""The project in the current folder: its declarations, and its engine without importing them."""

import os
import sys
import traceback
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import xxhash

from warehouse.cli.output import say
from warehouse.engines import choose_engine
from warehouse.engines.base import Engine, Reader
from warehouse.problems import DeclarationError, Problem, WrongCall
from warehouse.project import Landing, Project
from warehouse.sources.landing import landed_files, unreadable_entries

if TYPE_CHECKING:
    from warehouse.api import Warehouse


def root() -> Path:
    folder = Path.cwd()
    if not (folder / "assets" / "__init__.py").is_file() and not (folder / "assets.py").is_file():
        raise WrongCall(
            f"{folder} is not a project: it has no assets/__init__.py. Change to the project's "
            "folder, or make one with `warehouse init DIR`."
        )
    return folder


def import_assets() -> ModuleType:
    folder = root()
    sys.path.insert(0, str(folder))
    try:
        return import_module("assets")
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if _is_own(Path(f.filename), folder)]
        where = (
            f"{Path(own[-1].filename).relative_to(folder)} line {own[-1].lineno}: " if own else ""
        )
        cause = error if isinstance(error, Problem) else f"{type(error).__name__}: {error}"
        if _wants_pandera_for_pandas(error, frames):
            cause = (
                "That is Pandera's interface for pandas, and the warehouse screens with Polars. "
                "Use `import pandera.polars as pa`."
            )
        raise DeclarationError(f"{where}{cause}") from None


def declared_star(*, remember: bool = True) -> "Warehouse":
    from warehouse.api import Warehouse

    star = getattr(import_assets(), "star", None)
    if not isinstance(star, Warehouse):
        raise DeclarationError("assets/__init__.py must set `star = Warehouse(...)`.")
    files = (getattr(module, "__file__", None) or "" for module in list(sys.modules.values()))
    modules = sorted(file for file in files if _is_own(Path(file), root()))
    known = {
        "modules": modules,
        "code": _code_stamp(modules),
        "root": str(star.root),
        "engine": star.engine,
        "sources": _patterns(star),
        # Only the declarations know other ways to list files. A location may hold a password.
        "is_plain": set(star.project.landings.values()) <= {Landing()},
    }
    if remember:
        Project(root()).remember("declarations", known)
    return star


def unchanged_code() -> str | None:
    """A stamp of the declarations, if they are as they were when last imported."""
    known = Project(root()).recall("declarations")
    return known["code"] if known and known["code"] == _code_stamp(known["modules"]) else None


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


def warn_of_unreadable_entries(project: Project) -> None:
    for sentence in sorted(unreadable_entries(project.landing)):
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


def _wants_pandera_for_pandas(error: Exception, frames: traceback.StackSummary) -> bool:
    """Without pandas, `pandera.pandas` cannot be imported and `pandera` itself has no schemas."""
    if isinstance(error, AttributeError):
        return error.obj is not None and error.obj is sys.modules.get("pandera")
    if isinstance(error, ModuleNotFoundError):
        return error.name == "pandas" and "pandera" in Path(frames[-1].filename).parts
    return isinstance(error, ImportError) and error.name in ("pandera", "pandera.typing")


def _is_own(file: Path, folder: Path) -> bool:
    return file.is_relative_to(folder) and "site-packages" not in file.parts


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
