"""The errors that a user can cause. Each message names the cause and the remedy."""


class Problem(Exception):
    """Something stopped the work, and the published star is as it was."""

    exit_status = 1


class QueryFailed(Problem):
    """The engine could not run a query on this data."""


class WrongCall(Problem):
    """A command was given something that it cannot act on."""

    exit_status = 2


class DeclarationError(WrongCall, ValueError):
    """A source, table or rule is declared in a way that cannot work."""
