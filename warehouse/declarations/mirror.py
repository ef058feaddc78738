"""A PostgreSQL database that is kept equal to the published star."""

from dataclasses import dataclass

from warehouse.declarations.base import Declaration


@dataclass(frozen=True)
class Mirror(Declaration):
    """A copy of the star in PostgreSQL 14 or later, for `Warehouse(mirrors=)`.

    It gets the tables and views of `presentation` and `quality` as tables of the same names, with
    primary keys, foreign keys and comments. After each command that changes the star, one
    transaction brings it up to date. If that fails, the command exits with 1, and the next one
    catches up.

    Args:
        url_env: The name of the environment variable that holds the database's URL, such as
            `postgresql://loader:password@host/bi`. The URL appears in no message or table.
    """

    url_env: str

    def __new__(cls, *args: object, **settings: object) -> "Mirror":
        return super().__new__(cls, **settings)  # A refusal must not quote a URL given by mistake.

    def __post_init__(self) -> None:
        if not isinstance(self.url_env, str) or not self.url_env.isidentifier():
            self._refuse("url_env is the name of an environment variable, never the URL itself.")
