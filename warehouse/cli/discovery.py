"""Find the module that declares the star, and the star in it."""

import sys
import tomllib
import traceback
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import click

from warehouse.problems import DeclarationError, Problem, WrongCall

if TYPE_CHECKING:
    from warehouse.api import Warehouse

DEFAULT = "assets"


class Target(NamedTuple):
    module: str
    name: str


def target() -> Target:
    """What `-m` names, or else `[tool.warehouse] module`, or else `assets`."""
    context = click.get_current_context(silent=True)
    named = (context and context.find_root().params.get("module")) or _configured()
    folder = Path.cwd()
    has_default = (folder / DEFAULT / "__init__.py").is_file() or (folder / "assets.py").is_file()
    if not named and not has_default:
        raise WrongCall(
            f"{folder} is not a project: it has no assets/__init__.py. Change to the project's "
            "folder, name the module with `warehouse -m MODULE`, or make a project with "
            "`warehouse init DIR`."
        )
    module, _, name = (named or DEFAULT).partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), name or "star")):
        raise WrongCall(
            f"{named!r} is not the name of a module. Write myco.definitions, or "
            "myco.definitions:star."
        )
    return Target(module, name or "star")


def import_declarations() -> ModuleType:
    folder, module = Path.cwd(), target().module
    sys.path[:0] = [str(one) for one in (folder, folder / "src") if str(one) not in sys.path[:2]]
    try:
        return import_module(module)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise WrongCall(
                f"There is no module {module} in {folder}, in its src/ or among the installed "
                "packages."
            ) from None
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if is_own(Path(frame.filename))]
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


def find_star() -> "Warehouse":
    from warehouse.api import Warehouse

    (module, name), declared = target(), vars(import_declarations())
    if isinstance(star := declared.get(name), Warehouse):
        return star
    others = [f"`-m {module}:{n}`" for n, one in declared.items() if isinstance(one, Warehouse)]
    place = "assets/__init__.py" if module == DEFAULT else module
    choice = f" Or pick one that it has, with {' or '.join(others)}." if others else ""
    raise DeclarationError(f"{place} must set `{name} = Warehouse(...)`.{choice}")


def is_own(file: Path) -> bool:
    return file.is_relative_to(Path.cwd()) and "site-packages" not in file.parts


def _configured() -> str | None:
    try:
        settings = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise WrongCall(f"pyproject.toml cannot be read: {error}.") from None
    module = settings.get("tool", {}).get("warehouse", {}).get("module")
    return None if module is None else str(module)


def _wants_pandera_for_pandas(error: Exception, frames: traceback.StackSummary) -> bool:
    """Without pandas, `pandera.pandas` cannot be imported and `pandera` itself has no schemas."""
    if isinstance(error, AttributeError):
        return error.obj is not None and error.obj is sys.modules.get("pandera")
    if isinstance(error, ModuleNotFoundError):
        return error.name == "pandas" and "pandera" in Path(frames[-1].filename).parts
    return isinstance(error, ImportError) and error.name in ("pandera", "pandera.typing")
