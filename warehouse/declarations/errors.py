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
    """A setting left at None is inherited; in the end errors are reported, without limit."""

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
