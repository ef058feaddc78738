"""A text file, compressed or not, as blocks of whole lines in UTF-8."""

import codecs
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
from isal import igzip

from warehouse import progress
from warehouse.sources import chunks, limits
from warehouse.sources.chunks import LINE, UnreadableFile

CR, LF = b"\r\n"
WORTH_A_THREAD = 1 << 20
_BLANK = b' \t\r\n,;|"\x1a'
"""A spreadsheet saves an empty row as its separators, and DOS ends a file with Ctrl-Z."""
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class BlockFault(Exception):
    """A fault that lies `lines` lines past the blocks yielded so far."""

    def __init__(self, message: str, lines: int) -> None:
        super().__init__(message)
        self.lines = lines


class Blocks:
    """Iterates over blocks in which every line, the last included, ends in LF or CRLF.

    Whoever consumes a block counts its lines anyway, so it is they who keep `line` up to date.
    """

    def __init__(self, path: Path, encoding: str, footer: int = 0) -> None:
        self.line = 1
        """The number of the first line that has not been dealt with."""
        self.footer = b""
        """The lines that are kept back, as they are no records if the file ends with them."""
        self.find_notes: Callable[[bytes, bool], int] = lambda lines, ended: len(lines)
        """Where the notes at the end of some lines begin, or may begin if more lines follow."""
        self._held, self._footer_lines = b"", footer
        blocks = _whole_lines(_utf8(_unpacked(path, chunks.CHUNK_BYTES), encoding))
        self._blocks = _ahead(blocks) if path.stat().st_size > WORTH_A_THREAD else blocks

    def __iter__(self) -> Iterator[tuple[bytes, bool]]:
        """Each block, after whatever was put back, and whether the file is known to end there."""
        ended = False
        while not ended:
            rest = self._held + self.footer
            try:
                block = next(self._blocks, b"")
            except BlockFault as fault:
                line = self.line + rest.count(b"\n") + fault.lines
                raise UnreadableFile(str(fault), line=line) from None
            lines, self._held, ended = rest + block, b"", not block
            end = self.find_notes(lines[: _start_of_last(lines, self._footer_lines)], ended)
            lines, self.footer = lines[:end], lines[end:]
            if lines:
                yield lines, ended

    def put_back(self, lines: bytes) -> None:
        self._held = lines

    def rewrite(self, change: Callable[[bytes], bytes]) -> None:
        """Apply a change to each block that is still to come."""
        self._blocks = map(change, self._blocks)

    def take_lines(self, block: bytes) -> pl.DataFrame:
        """The `_line` and `text` of each line of a block."""
        texts = pl.Series("text", [block]).cast(pl.String).str.head(-1).str.split("\n").explode()
        lines = pl.int_range(self.line, self.line + len(texts), eager=True).alias(LINE)
        self.line += len(texts)
        return pl.DataFrame([lines, texts.str.strip_suffix("\r")])


def whole_text(path: Path, encoding: str, most: int) -> bytes:
    """The file's text in UTF-8, whatever the length of its lines, up to `most` bytes."""
    pieces, size = [], 0
    try:
        for piece in _utf8(_unpacked(path, min(most, chunks.CHUNK_BYTES)), encoding):
            pieces.append(piece)
            if (size := size + len(piece)) >= most:
                break
    except BlockFault as fault:
        line = 1 + fault.lines + sum(piece.count(b"\n") for piece in pieces)
        raise UnreadableFile(str(fault), line=line) from None
    return b"".join(pieces).removeprefix(codecs.BOM_UTF8)


def last_line(path: Path, encoding: str) -> tuple[int, str]:
    """The number and the text of the last line that is not blank."""
    blocks = Blocks(path, encoding, footer=1)
    for block, _ in blocks:
        blocks.line += block.count(b"\n")
    return blocks.line, blocks.footer.partition(b"\n")[0].decode().removesuffix("\r")


def _start_of_last(lines: bytes, count: int) -> int:
    """Where the last few lines that are not blank begin."""
    start = len(lines)
    for _ in range(count):
        start = lines.rfind(b"\n", 0, len(lines[:start].rstrip(_BLANK))) + 1
    return start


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
    """A byte order mark says which encoding a file has, whatever its source declares."""
    first = next(pieces, b"")
    encoding = next((name for mark, name in _MARKS.items() if first.startswith(mark)), encoding)
    pieces = chain(iter([first]), pieces)
    del first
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
