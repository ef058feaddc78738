"""The mistakes in where a source's records come from, and in how its files are laid out."""

import codecs
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from warehouse.declarations.sources.control import COUNT
from warehouse.problems import suggest

if TYPE_CHECKING:
    from warehouse.declarations.source import Source

MOST_FOOTER_LINES = 100
_FOR_FILES = ("location", "widths", "reader", "control", "footer")
_EXCLUSIVE = (
    ("widths", "separator"),
    ("widths", "reader"),
    ("reader", "footer"),
    ("asset", "database"),
)


def layout_faults(source: "Source") -> Iterator[str]:
    """Each is a sentence that names the setting and the remedy."""
    for setting in _FOR_FILES if source.is_extracted else ():
        if getattr(source, setting):
            yield f"{setting}= is for files, and this source reads none. Leave it out."
    for one, other in _EXCLUSIVE:
        if getattr(source, one) and getattr(source, other):
            yield f"give either {one}= or {other}=, not both."
    if source.location is not None:
        yield from _location_faults(source.location)
    if source.reader is not None and not callable(source.reader):
        yield "reader is a function that takes a path, and returns a frame or several in turn."
    if type(source.footer) is not int or not 0 <= source.footer <= MOST_FOOTER_LINES:
        yield f"footer is a number of lines up to {MOST_FOOTER_LINES}, not {source.footer!r}."
    if (separator := source.separator) is not None and not _can_separate(separator):
        yield f"separator cannot be {separator!r}. Give text with no quote or line break."
    try:
        codecs.lookup(source.encoding)
    except (LookupError, TypeError):
        yield f"{source.encoding!r} is not an encoding. Try 'utf-8', 'cp1252' or 'utf-16'."
    yield from _width_faults(source) if source.widths else ()
    numbers = [name for name, dtype in source.dtypes.items() if dtype.is_numeric()]
    for group in source.control.groups if source.control else ():
        if group not in (valid := [COUNT, *numbers]):
            yield f"control has a group {group!r}, not a column of numbers. {suggest(group, valid)}"


def _location_faults(location: object) -> Iterator[str]:
    """The value is not shown, as it may hold a password."""
    if not isinstance(location, str | os.PathLike) or not os.fspath(location).strip():
        yield "location is a URL, such as 's3://bucket/prefix', or a folder."
    elif "*" in os.fspath(location).rpartition("@")[2]:
        yield "location is a folder, not a pattern. Choose among its files with files=."


def _can_separate(separator: object) -> bool:
    return isinstance(separator, str) and separator != "" and set(separator).isdisjoint('"\r\n')


def _width_faults(source: "Source") -> Iterator[str]:
    for name, width in source.widths.items():
        if not isinstance(name, str) or type(width) is not int or width < 1:
            yield f"widths[{name!r}] is a number of characters, 1 or more, not {width!r}."
    placed = {*(source.rename.get(name, name) for name in source.widths), *source.from_path}
    for name, column in source.schema.columns.items():
        if name not in placed and column.required and not source.schema.add_missing_columns:
            yield f"widths has no width for the column {name!r}."
