"""The errors that a user can cause. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class Problem(Exception):
    """Something stopped the work, and the published star is as it was."""

    exit_status = 1
    summary = "The load was stopped, and the published star is unchanged."
    """What Dagster is told in place of a message that is not shareable."""

    def __init__(self, message: str, *, is_shareable: bool = False) -> None:
        """A message `is_shareable` if no part of it can come from delivered data."""
        super().__init__(message)
        self.is_shareable = is_shareable


class QueryFailed(Problem):
    """The engine could not run a query on this data."""

    summary = "The engine could not run a query."


class WrongCall(Problem):
    """A command was given something that it cannot act on."""

    exit_status = 2


class DeclarationError(WrongCall, ValueError):
    """A source, table or rule is declared in a way that cannot work."""

    summary = (
        "The declarations cannot work, or have changed in a way that needs `warehouse rebuild`."
    )


def suggest(wrong: object, valid: Iterable[object]) -> str:
    """A sentence that offers the nearest valid name, or all of them."""
    names = {str(name).lower(): name for name in valid}
    if near := get_close_matches(str(wrong).lower(), names, n=1):
        return f"Did you mean {names[near[0]]!r}?"
    if len(names) > 20 or not names:
        return ""
    return f"Choose from {', '.join(map(repr, names.values()))}."
