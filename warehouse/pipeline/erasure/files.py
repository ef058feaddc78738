"""The files that hold an erased person: those that were landed, and stray ones under data/."""

import mmap
import re
from collections.abc import Collection
from pathlib import Path

from warehouse import sql
from warehouse.declarations.source import Source
from warehouse.log.deliveries.ledger import Ledger
from warehouse.log.relation import Relation
from warehouse.project import Project
from warehouse.quality.batch import Batch
from warehouse.sources.landing import LandedFile

_TEXT = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xml", ".dat", ".psv")
_MADE_BEFORE = ("report.html", "warehouse.before-rebuild.duckdb*")


def landed(
    batch: Batch, ledger: Ledger, sources: Collection[str], theirs: Relation, keys: list[str]
) -> tuple[list[str], list[str]]:
    """The landed files that hold one of the keys, and those that may but cannot be searched."""
    query = f"SELECT DISTINCT {sql.delivery_of('r')} FROM {theirs} AS r"
    deliveries = {number for (number,) in batch.session.rows(query)} if theirs else set()
    holding, unsearched = [], []
    for source in batch.star.sources:
        folder = ledger.folder(source.name, source.files)
        for name, file in folder.files.items() if source.name in sources else ():
            entry, shown = folder.latest.get(name), f"{source.name}/{name}"
            if entry and entry.content == folder.content(file):
                holding += [shown] * (entry.original in deliveries)
            elif not _can_search(source, file):
                unsearched.append(shown)
            elif holds(Path(file.location), keys):
                holding.append(shown)
        if folder.failure:
            unsearched.append(f"{source.name}/ (its location cannot be listed)")
    return holding, unsearched


def _can_search(source: Source, file: LandedFile) -> bool:
    """Whether it is local text, in which a key would stand as a word of ASCII bytes."""
    if file.store or source.widths or not file.name.lower().endswith(_TEXT):
        return False
    with Path(file.location).open("rb") as text:
        return b"\0" not in text.read(512)


def delete_old_copies(project: Project) -> list[str]:
    """Delete the files that the warehouse has made from the star as it was."""
    paths = [path for pattern in _MADE_BEFORE for path in project.data.glob(pattern)]
    for path in paths:
        path.unlink()
    return [f"data/{path.name}" for path in paths]


def unknown_copies(project: Project, words: Collection[str]) -> list[str]:
    """The other files under data/ that hold one of the words, or whose format hides its text."""
    own = (project.database, project.log, project.data / ".work", project.data / ".cache")
    return [
        str(path.relative_to(project.root))
        for path in sorted(project.data.rglob("*"))
        if path.is_file() and not path.name.startswith(".")
        if not any(path.is_relative_to(one) for one in own)
        if path.suffix in (".duckdb", ".parquet", ".gz", ".zip", ".xlsx") or holds(path, words)
    ]


def holds(path: Path, words: Collection[str]) -> bool:
    if not words or not path.stat().st_size:
        return False
    choices = b"|".join(re.escape(word.encode()) for word in words)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if all(content.find(word.encode()) < 0 for word in words):
            return False
        return bool(re.search(rb"(?<!\w)(?:%s)(?!\w)" % choices, content))
