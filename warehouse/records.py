"""How a record is identified and graded, at every stage from file to star.

One integer says where a record came from, and sorts records in the order of their delivery:
`delivery * PER_DELIVERY + line * PER_LINE + part`. The part is 0 unless a Query makes several
rows of one line.
"""

from typing import Literal

RECORD = "_record"
PER_LINE = 1_000
PER_DELIVERY = 1_000_000_000_000

Action = Literal["note", "flag", "reject", "halt"]

SEVERITY = "_severity"
"""The column that holds the grade of a record's worst failure."""

CLEAN, NOTE, FLAG, REJECT, HALT = range(5)
GRADES: dict[str, int] = {"note": NOTE, "flag": FLAG, "reject": REJECT, "halt": HALT}
