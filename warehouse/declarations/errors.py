"""How key errors are reported, after the manner of Analysis Services' ErrorConfiguration."""

from dataclasses import dataclass
from typing import Literal

from warehouse.declarations.base import Declaration

Response = Literal["ignore", "report", "stop"]

KEY_ERRORS = {
    "KeyNotFound": "key_not_found",
    "KeyDuplicate": "key_duplicate",
    "NullKeyNotAllowed": "null_key_not_allowed",
    "NullKeyConvertedToUnknown": "null_key_converted_to_unknown",
}
"""Each key error's `error_reason`, with the setting that answers it."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ErrorConfiguration(Declaration):
    """Which key errors are reported, and which stop a batch.

    Each of the first four settings is `"ignore"`, `"report"` or `"stop"`. A setting that is left
    out comes from the reference, else the table, else the warehouse. If none sets it, errors are
    reported without a limit.

    Args:
        key_not_found: For a key that no member has.
        key_duplicate: For a key or a unique value that is repeated.
        null_key_not_allowed: For a NULL key that the reference refuses.
        null_key_converted_to_unknown: For a NULL key that goes to the unknown member.
        key_error_limit: How many key errors one batch may report. `-1` lifts an inherited limit.
        limit_action: At that limit, `"stop_processing"` blocks the batch, and `"stop_logging"`
            records no more events.
    """

    key_not_found: Response | None = None
    key_duplicate: Response | None = None
    null_key_not_allowed: Response | None = None
    null_key_converted_to_unknown: Response | None = None
    key_error_limit: int | None = None
    limit_action: Literal["stop_processing", "stop_logging"] | None = None

    def __post_init__(self) -> None:
        for setting in KEY_ERRORS.values():
            self._check_choice(setting, getattr(self, setting), ["ignore", "report", "stop", None])
        actions = ["stop_processing", "stop_logging", None]
        self._check_choice("limit_action", self.limit_action, actions)
        limit = self.key_error_limit
        if limit is not None and (type(limit) is not int or limit < -1):
            self._refuse(f"key_error_limit cannot be {limit!r}. Give a count, or -1 for no limit.")
