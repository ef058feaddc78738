"""Write a new project's folder, without overwriting anything."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from warehouse.problems import WrongCall

Files = Mapping[str, str | Path]
"""By path in the project: a file's text, or the file to copy."""

_PACKAGED = Path(__file__).with_name("sample")
_SAMPLE = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2]
"""The build puts the sample in the package. In a checkout, it is the repository itself."""

_FOLDERS = ("assets", "checks", "landing")
_WORKSPACE = "workspace.yaml"

_EXTRAS = {
    "pyproject.toml": """\
[tool.dg]
directory_type = "project"

[tool.dg.project]
root_module = "assets"
defs_module = "assets"
code_location_target_module = "assets"
""",
    ".gitignore": "__pycache__/\n.venv/\n.tmp_dagster*/\ndata/\nlanding/\n",
    "README.md": """\
# A star warehouse

    warehouse load      # screen the new files in landing/<source>/, and publish the star
    warehouse status    # what is published, and what is waiting
    warehouse ui        # the same in Dagster's UI

`assets/` declares the star, and `checks/` says what a good record looks like.
The result is `data/warehouse.duckdb`, which opens in any DuckDB client.
""",
}


def sample() -> Files:
    """The health-claims star."""
    return {
        path.relative_to(_SAMPLE).as_posix(): path
        for name in _FOLDERS
        for path in sorted((_SAMPLE / name).rglob("*.*"))
        if path.is_file() and path.parent.name != "__pycache__"
    }


def check_room(folder: Path) -> None:
    """Refuse a folder that already holds any part of a project."""
    if folder.exists() and not folder.is_dir():
        raise WrongCall(f"{folder} is a file. Name a folder for the project.")
    parts = (*_FOLDERS, _WORKSPACE, "assets.py", "data/warehouse.duckdb")
    if taken := [name for name in parts if _is_there(folder / name)]:
        raise WrongCall(
            f"{folder.absolute()} already has {', '.join(taken)}, and init overwrites nothing. "
            "Name a new or empty folder."
        )


def write(folder: Path, files: Files) -> list[str]:
    """Write all of the project or none. Returns the files that were there, and are kept."""
    check_room(folder)
    kept = [name for name in _EXTRAS if _is_there(folder / name)]
    extras = {name: text for name, text in _EXTRAS.items() if name not in kept}
    try:
        for name, content in {**files, _WORKSPACE: _SAMPLE / _WORKSPACE, **extras}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                (folder / name).touch(content.stat().st_mode & 0o666 | 0o600)  # Private stays so.
                shutil.copyfile(content, folder / name)
            else:
                (folder / name).write_text(content, encoding="utf-8")
    except BaseException:
        for name in _FOLDERS:
            shutil.rmtree(folder / name, ignore_errors=True)
        for name in (_WORKSPACE, *extras):
            (folder / name).unlink(missing_ok=True)
        raise
    return kept


def _is_there(path: Path) -> bool:
    return path.exists() or path.is_symlink()
