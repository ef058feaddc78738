"""The totals by which a sender vouches for a file."""

import re
from dataclasses import dataclass

from warehouse.declarations.base import Declaration

COUNT = "count"


@dataclass(frozen=True)
class ControlTotals(Declaration):
    r"""Where a file states its number of records and its sums, for `Source(control=)`.

    If the totals are missing, or differ from what the file holds, the batch is blocked with the
    reason `ControlTotal`.

    Args:
        pattern: A regular expression with named groups, such as
            `r"TRAILER,(?P<count>\d+),(?P<amount>[-\d.]+)"`. The group `count` is the number of
            records, rejected ones included. A group that is named for a column is its sum.
        sidecar: The suffix of a separate file that has the totals. With `".ctl"`, the totals of
            `1.csv` are in `1.csv.ctl` or `1.ctl`, and `1.csv` waits until one of those has landed.
            By default the totals are in the file's own last line, which is then not a record.
    """

    pattern: str
    sidecar: str | None = None

    def __post_init__(self) -> None:
        self._set("pattern", getattr(self.pattern, "pattern", self.pattern))
        try:
            groups = self.groups
        except (re.error, TypeError) as error:
            self._refuse(f"pattern is not a regular expression: {error}.")
        if not groups:
            self._refuse(r"pattern needs a named group, such as (?P<count>\d+).")
        if self.sidecar is not None:
            if not isinstance(self.sidecar, str) or not re.fullmatch(r"[\w.-]*\w", self.sidecar):
                self._refuse(f"sidecar is a suffix, such as '.ctl', not {self.sidecar!r}.")
            self._set("sidecar", "." * self.sidecar[0].isalnum() + self.sidecar)

    @property
    def groups(self) -> list[str]:
        return list(re.compile(self.pattern).groupindex)
