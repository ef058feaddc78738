"""Write a new project's folder, without overwriting anything."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from warehouse.problems import WrongCall

Files = Mapping[str, str | Path]
"""By path in the project: a file's text, or the file to copy."""

_PACKAGED = Path(__file__).with_name("sample")
_SAMPLE = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2]
"""The build puts the sample in the package. In a checkout, it is the repository itself."""

_FOLDERS = ("assets", "checks", "landing")
_WORKSPACE = "workspace.yaml"
_EXTRAS = Path(__file__).with_name("extras")


def sample() -> Files:
    """The health-claims star."""
    return {"tests/test_star.py": _EXTRAS / "test_sample.py.txt"} | {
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
    files = {**files, **_extras()}
    kept = [name for name in files if _is_there(folder / name)]
    with ExitStack() as undo:
        for name in files.keys() - kept:
            path, content = folder / name, files[name]
            for parent in reversed(path.parents):
                if not parent.exists():
                    parent.mkdir()
                    undo.callback(shutil.rmtree, parent, ignore_errors=True)
            path.touch(_mode(content), exist_ok=False)
            undo.callback(path.unlink, missing_ok=True)
            if isinstance(content, Path):
                shutil.copyfile(content, path)
                os.utime(path, ns=(content.stat().st_mtime_ns,) * 2)  # For order="arrival".
            else:
                path.write_text(content, encoding="utf-8")
        undo.pop_all()
    return kept


def _mode(content: str | Path) -> int:
    """The copy of a private file is private."""
    return content.stat().st_mode & 0o666 | 0o600 if isinstance(content, Path) else 0o666


def _extras() -> Files:
    return {
        _WORKSPACE: _SAMPLE / _WORKSPACE,
        "README.md": _EXTRAS / "README.md.txt",
        "pyproject.toml": _EXTRAS / "pyproject.toml.txt",
        "requirements.txt": f"{_requirement()}\npytest\n",
        ".gitignore": _EXTRAS / "gitignore.txt",
        ".github/workflows/test.yml": _EXTRAS / "workflow.yml.txt",
    }


def _requirement() -> str:
    """This package, from where it was installed, so that CI tests with the same one."""
    from importlib.metadata import distribution

    package = distribution("star-warehouse")
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if not origin:
        return f"star-warehouse=={package.version}"
    url = re.sub(r"^(https?://)[^/]*@|\?.*", r"\1", origin["url"])  # Credentials stay out.
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    advice = "# CI cannot reach this machine's files. Give it a URL that it can.\n"
    return f"{advice * origin['url'].startswith('file:')}star-warehouse @ {url}"


def _is_there(path: Path) -> bool:
    return path.exists() or path.is_symlink()
