"""The errors that a user can cause. Each message names the cause and the remedy."""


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
