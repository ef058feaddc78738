"""What a file holds, as a hash: that, and not its date, tells whether it has been loaded."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import xxhash

from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.landing import LandedFile, fetch_together

PIECE_BYTES = 16 << 20
"""Large, as a thread waits for the interpreter after each piece."""


class Contents:
    """Hashes of files' contents, kept by stamp so that an unchanged file is read once."""

    def __init__(self, known: dict[str, str], readers: int = 2) -> None:
        self.known, self._readers = known, readers
        self.seen: dict[str, str] = {}

    def of(self, file: LandedFile) -> str:
        """A file that cannot be read has its stamp in place of a hash."""
        return file.content or self.derived(file, "", self._hash) or file.stamp

    def unpacked(self, file: LandedFile) -> str:
        """The hash of what a gzip file holds. Any other file has one that equals none."""
        return self.derived(file, " unpacked", lambda path: _hash_unpacked(path) or "none")

    def fetch_unknown(self, files: Iterable[LandedFile], kind: str = "") -> None:
        """Fetch together the files from which something is about to be derived."""
        fetch_together(f for f in files if not f.content and f.stamp + kind not in self.known)

    def derived(self, file: LandedFile, kind: str, derive: Callable[[Path], str]) -> str:
        """Some text that depends only on a file's bytes, or "" if they cannot be had."""
        key, is_settled = file.stamp + kind, file.is_settled
        try:
            text = self.known.get(key) or self.seen.get(key) or derive(file.fetched())
        except UnreadableFile:
            return ""
        if is_settled and text:
            self.seen[key] = text
        return text

    def _hash(self, path: Path) -> str:
        return hash_file(path, self._readers)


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
