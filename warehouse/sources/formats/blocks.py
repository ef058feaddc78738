"""A text file, compressed or not, as blocks of whole lines in UTF-8."""

import codecs
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

import numpy as np
from isal import igzip

from warehouse import progress
from warehouse.sources import chunks, limits
from warehouse.sources.chunks import UnreadableFile

CR, LF = b"\r\n"
WORTH_A_THREAD = 1 << 20


class BlockFault(Exception):
    """A fault that lies `lines` lines past the blocks yielded so far."""

    def __init__(self, message: str, lines: int) -> None:
        super().__init__(message)
        self.lines = lines


class Blocks:
    """Iterates over blocks in which every line, the last included, ends in LF or CRLF.

    Whoever consumes a block counts its lines anyway, so it is they who keep `line` up to date.
    """

    def __init__(self, path: Path, encoding: str) -> None:
        self.line = 1
        """The number of the first line that has not been dealt with."""
        self._held = b""
        blocks = _whole_lines(_utf8(_unpacked(path, chunks.CHUNK_BYTES), encoding))
        self._blocks = _ahead(blocks) if path.stat().st_size > WORTH_A_THREAD else blocks

    def __iter__(self) -> Iterator[tuple[bytes, bool]]:
        """Each block, after whatever was put back, and whether the file is known to end there."""
        ended = False
        while not ended:
            try:
                block = next(self._blocks, b"")
            except BlockFault as fault:
                line = self.line + self._held.count(b"\n") + fault.lines
                raise UnreadableFile(str(fault), line=line) from None
            lines, self._held, ended = self._held + block, b"", not block
            if lines:
                yield lines, ended

    def put_back(self, lines: bytes) -> None:
        self._held = lines


def _unpacked(path: Path, size: int) -> Iterator[bytes]:
    total = path.stat().st_size or 1
    with path.open("rb") as file:
        if file.peek(2)[:2] != b"\x1f\x8b":
            while piece := _read_to_line_end(file, size):
                progress.report(progress.Read(path, file.tell() / total))
                yield piece
            return
        with igzip.open(file) as unpacked:
            while piece := unpacked.read(size):
                limits.check_expansion(file.tell(), unpacked.tell())
                progress.report(progress.Read(path, file.tell() / total))
                yield piece


def _read_to_line_end(file: IO[bytes], size: int) -> bytes:
    """A piece that ends with a line need not be copied to make a block."""
    start = file.tell()
    file.seek(start + size)
    more = len(file.readline(size))
    file.seek(start)
    return file.read(size + more)


def _utf8(pieces: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for piece in pieces:
            if not is_utf8:
                piece = decoder.decode(piece).encode()
            elif not piece.isascii() or decoder.getstate()[0]:
                decoder.decode(piece)
            yield piece
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        before = b""
        if isinstance(error, UnicodeDecodeError):
            before = error.object[: error.start].decode(encoding, "replace").encode()
        raise BlockFault(
            f"Its bytes are not {encoding} text. Set encoding= to the one that it was saved in, "
            "such as 'cp1252' or 'utf-16'.",
            _mend_line_ends(before).count(b"\n"),
        ) from None


def _whole_lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    rest, mark = b"", codecs.BOM_UTF8
    for piece in pieces:
        # A CR at the very end may be the first half of a CRLF.
        end = piece.rfind(b"\n") + 1
        end = max(end, piece.rfind(b"\r", end, -1) + 1)
        if end:
            yield _checked((rest + piece[:end]).removeprefix(mark))
            rest, mark = b"", b""
        rest += piece[end:]
        if len(rest) > limits.LINE_BYTES:
            raise _too_long(0)
    if rest := rest.removeprefix(mark):
        yield _checked(rest + b"\n")


def _checked(block: bytes) -> bytes:
    block, start = _mend_line_ends(block), 0
    while start < len(block):
        end = block.rfind(b"\n", start, start + limits.LINE_BYTES + 1)
        if end < 0:
            raise _too_long(block.count(b"\n", 0, start))
        start = end + 1
    return block


def _too_long(lines: int) -> BlockFault:
    limit = f"{limits.LINE_BYTES >> 20} MB, which is the limit"
    return BlockFault(f"A line is longer than {limit}. Deliver one record a line.", lines)


def _mend_line_ends(block: bytes) -> bytes:
    """Turn each CR that ends a line by itself into LF."""
    if CR not in block:
        return block
    data = np.frombuffer(block, np.uint8)
    alone = data == CR
    alone[:-1] &= data[1:] != LF
    return np.where(alone, np.uint8(LF), data).tobytes() if alone.any() else block


def _ahead(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Fetch each block while the one before it is being parsed."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, b"")
        while block := coming.result():
            coming = pool.submit(next, blocks, b"")
            yield block
