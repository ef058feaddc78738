"""A folder of Parquet files that is written one part at a time."""

from itertools import count
from pathlib import Path
from typing import Literal

import polars as pl


class Parts:
    """Threads may write side by side. The folder exists only once it has a part."""

    def __init__(
        self, folder: Path, compression: Literal["uncompressed", "snappy", "lz4"] = "uncompressed"
    ) -> None:
        self._folder, self._numbers, self._compression = folder, count(), compression
        self._paths: list[Path] = []

    def __len__(self) -> int:
        return len(self._paths)

    def write(self, frame: pl.DataFrame) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._paths.append(path := self._folder / f"{next(self._numbers):06}.parquet")
        with path.open("wb") as file:
            frame.write_parquet(file, compression=self._compression)
        return path

    def truncate(self, length: int) -> None:
        """Remove every part but the first few."""
        while len(self._paths) > length:
            self._paths.pop().unlink()

    def folder(self) -> Path | None:
        return self._folder if self._paths else None
