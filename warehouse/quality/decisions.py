"""`quality.decision`: who told the warehouse to do something out of the ordinary, when and why."""

import getpass
import os

from warehouse.layout import KEPT
from warehouse.log.changes import Changes

DECISIONS = "quality.decision"


def record(
    changes: Changes, action: str, subject: str, reason: str | None, by: str | None = None
) -> None:
    """Add a decision. It is published with the changes that it causes, or not at all."""
    changes.ensure(DECISIONS, KEPT[DECISIONS])
    row = changes.now, by or decider(), action, subject, reason, changes.id or None
    changes.write(DECISIONS, [dict(zip(KEPT[DECISIONS], row, strict=True))])


def decider() -> str:
    """`WAREHOUSE_USER` names the person where several share an account, as in CI."""
    try:
        return os.environ.get("WAREHOUSE_USER") or getpass.getuser()
    except (KeyError, OSError):  # A container may run under a number that has no name.
        return f"user {os.getuid()}"
