"""One version of one file, as a batch takes it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Delivery:
    id: int
    name: str
    """The file's path below its source's landing folder, with `/` between folders."""
    path: Path
    """Where to read it: the landed file, or a Parquet work file that stands for it."""
