"""One version of one file, or one extract, as a batch takes it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from warehouse.sources.landing import LandedFile


@dataclass(frozen=True)
class Delivery:
    id: int
    name: str
    """The file's path below its source's folder, with `/` between folders."""
    path: Path
    """Where to read it: the landed file once it is fetched, or a work file that stands for it."""
    file: LandedFile | None = field(default=None, compare=False)

    def fetched(self) -> Path:
        return self.file.fetched() if self.file else self.path

    @property
    def is_work_file(self) -> bool:
        """Whether the warehouse wrote it: an extract, or rejected records to screen again."""
        return self.file is None and self.path.suffix == ".parquet"


class Extract(NamedTuple):
    content: str
    """A hash that is the same for two extracts of the same rows."""
    mark: str | None = None
    """Where the next extract starts."""
    is_whole: bool = True
    """Whether every row of its origin was read, so that it may repeat any earlier extract."""
