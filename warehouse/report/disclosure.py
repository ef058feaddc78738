"""What the report and Dagster may say of failures. Both travel further than the data does.

They get files, lines, declared names, reasons and counts. They never get a value, a key or a
message, since any message may quote a delivered value.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from warehouse import sql
from warehouse.engines.base import Reader
from warehouse.quality.outcome import Cause


class DeclaredNames:
    """Tells a declared column or check from a name that only a file's header holds."""

    def __init__(self, definitions: Iterable[str]) -> None:
        """`definitions` are those of the screens, which spell out the declarations."""
        text = "\n".join(definitions)
        self._is_declared: Callable[[str], object] = cache(
            lambda name: re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)
        )

    def only(self, columns: str | None) -> str | None:
        """A failure's `column_name`, or None if any name in it is not declared."""
        return columns if columns and all(map(self._is_declared, columns.split(", "))) else None

    def describe(self, cause: Cause) -> str:
        """For example `sales.schema: WrongType in amount, at sales/1.csv line 3`."""
        text = f"{cause.screen}: {cause.reason}"
        text += f" in {column}" if (column := self.only(cause.column)) else ""
        text += f", at {cause.file}" if cause.file else ""
        text += f" line {cause.line}" if cause.file and cause.line else ""
        return text + (f" ({cause.failures - 1:,} more like it)" if cause.failures > 1 else "")


class DailySums:
    """A day's sum is no delivered value, unless a single row makes it up."""

    def __init__(self, reader: Reader, table: str) -> None:
        rows = reader.rows(
            f"""
            SELECT sum(total) FROM quality.daily_change
            WHERE target_table = {sql.literal(table)} AND column_name <> ''
            GROUP BY day, column_name HAVING sum(records - nulls - zeros) = 1
            """
        )
        self._of_one_row = {_rounded(total) for (total,) in rows}

    def shown(self, rule: str, value: Any, baseline: Any, low: Any, high: Any) -> tuple[Any, ...]:
        """A verdict's figures, with None for those that would give one row's value away."""
        if rule.startswith("sum_"):
            if _rounded(value) in self._of_one_row:
                value = None
            if _rounded(baseline) in self._of_one_row:
                baseline = low = high = None
        return value, baseline, low, high


def _rounded(figure: float | None) -> str:
    return f"{figure or 0:.12g}"
