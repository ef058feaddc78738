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


def hash_file(path: Path, readers: int = 2) -> str:
    """The hash of a file's bytes, or "" if they cannot be read: the reader will say why.

    Reading takes far longer than hashing, so pieces are read side by side and hashed in turn.
    """
    digest = xxhash.xxh3_128()

    def add(start: int, before: Future[None] | None) -> None:
        with path.open("rb") as file:
            file.seek(start)
            piece = file.read(PIECE_BYTES)
        if before:
            before.result()
        digest.update(piece)

    try:
        *starts, last = range(0, path.stat().st_size + 1, PIECE_BYTES)
        with ThreadPoolExecutor(readers) as pool:
            turn = None
            for start in starts:
                turn = pool.submit(add, start, turn)
            add(last, turn)
    except OSError:
        return ""
    return digest.hexdigest()
