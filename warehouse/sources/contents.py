"""What a file holds, as a hash: that, and not its date, tells whether it has been loaded."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import xxhash

from warehouse.sources.landing import LandedFile

PIECE_BYTES = 16 << 20
"""Large, as a thread waits for the interpreter after each piece."""


class Contents:
    """Hashes of files' contents, kept by stamp so that an unchanged file is read once."""

    def __init__(self, known: dict[str, str], readers: int = 2) -> None:
        self.known, self._readers = known, readers
        self.seen: dict[str, str] = {}

    def of(self, file: LandedFile) -> str:
        is_settled = file.is_settled
        content = self.known.get(file.stamp) or hash_file(Path(file.location), self._readers)
        if is_settled and content:
            self.seen[file.stamp] = content
        return content

    def unpacked(self, file: LandedFile) -> str:
        """The hash of what a gzip file holds, or "" if it is none."""
        stamp, is_settled = f"{file.stamp} unpacked", file.is_settled
        content = self.known.get(stamp) or _hash_unpacked(Path(file.location))
        if is_settled and content:
            self.seen[stamp] = content
        return content


def _hash_unpacked(path: Path) -> str:
    from isal import igzip

    from warehouse.sources import limits

    digest = xxhash.xxh3_128()
    try:
        with path.open("rb") as packed, igzip.open(packed) as file:
            while piece := file.read(PIECE_BYTES):
                limits.check_expansion(packed.tell(), file.tell())
                digest.update(piece)
    except Exception:  # Whatever is wrong with it, the reader will say.
        return ""
    return digest.hexdigest()


def hash_file(path: Path, readers: int = 2, size: int | None = None) -> str:
    """The hash of a file's bytes or of the first `size`, or "" if they cannot be read.

    Reading takes far longer than hashing, so pieces are read side by side and hashed in turn.
    """
    digest = xxhash.xxh3_128()

    def add(start: int, before: Future[None] | None) -> None:
        with path.open("rb") as file:
            file.seek(start)
            piece = file.read(min(PIECE_BYTES, end - start))
        if before:
            before.result()
        digest.update(piece)

    try:
        end = path.stat().st_size if size is None else size
        *starts, last = range(0, end + 1, PIECE_BYTES)
        with ThreadPoolExecutor(readers) as pool:
            turn = None
            for start in starts:
                turn = pool.submit(add, start, turn)
            add(last, turn)
    except OSError:
        return ""
    return digest.hexdigest()
