"""Say why an extract failed, with no part of the URL, which may hold a password."""

import os
import re

from warehouse.declarations.sources.databases import Database
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.secrets import without_secrets

_KNOWN_CAUSES = (
    "Connection refused|password authentication failed|no password supplied|timeout expired"
    "|could not translate host name|no pg_hba.conf entry|does not exist|too many clients"
    "|Access denied|Unknown database|Too many connections|Name or service not known|timed out"
    "|Lost connection|Login failed|No such file|Permission denied|certificate verify failed"
    "|Could not parse"
)


def url_of(database: Database) -> str:
    if not (url := os.environ.get(database.url_env)):
        raise lost(f"The variable {database.url_env} is not set. Set it to the database's URL.")
    return url


def lost(message: str) -> UnreadableFile:
    return UnreadableFile(message, reason="ConnectionLost")


def refused(message: str) -> UnreadableFile:
    return UnreadableFile(message, reason="QueryFailed")


def missing_driver(extra: str | None, module: str | None = None) -> UnreadableFile:
    package = f"'star-warehouse[{extra}]'" if extra else module
    return lost(f"Its driver is missing: pip install {package}.")


def known_cause(error: BaseException) -> str:
    """Only known phrases are passed on: the rest may be any part of a mistyped URL."""
    known = re.search(_KNOWN_CAUSES, str(error))
    return known[0] if known else type(error).__name__


def unreachable(error: BaseException, database: Database) -> UnreadableFile:
    return lost(
        f"The database cannot be reached ({known_cause(error)}). "
        f"Check the server and the URL in {database.url_env}."
    )


def refused_by_server(said: str, url: str) -> UnreadableFile:
    remedy = "Check table=, query= and cursor=."
    if re.search("permission denied|command denied", said):
        remedy = "Grant it to the URL's user: each declared column is read, and the cursor."
    return refused(f"The database refused the extract: {_first_line(said, url)}. {remedy}")


def broken_off(said: str, url: str) -> UnreadableFile:
    """For any other error after the connection was made: what the driver or the disk said."""
    cause = _first_line(said, url)
    return lost(f"The extract broke off: {cause}. The next load starts from the same point.")


def _first_line(said: str, url: str) -> str:
    return without_secrets(said, url).partition("\n")[0].rstrip(".")
