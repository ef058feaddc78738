"""Say why an extract failed, with no part of the URL, which may hold a password."""

import re
from urllib.parse import unquote

from warehouse.declarations.sources.databases import Postgres
from warehouse.sources.chunks import UnreadableFile


def lost(message: str) -> UnreadableFile:
    return UnreadableFile(message, reason="ConnectionLost")


def refused(message: str) -> UnreadableFile:
    return UnreadableFile(message, reason="QueryFailed")


def unreachable(error: BaseException, database: Postgres) -> UnreadableFile:
    """Only known phrases are passed on: the rest may be any part of a mistyped URL."""
    known = re.search(
        "Connection refused|password authentication failed|no password supplied|timeout expired"
        "|could not translate host name|no pg_hba.conf entry|does not exist|too many clients",
        str(error),
    )
    cause = f" ({known[0]})" if known else ""
    return lost(
        f"The database cannot be reached{cause}. Check the server and the URL in "
        f"{database.url_env}."
    )


def interrupted(error: BaseException, url: str) -> UnreadableFile:
    """For an error after the connection was made: what the server, driver or disk said."""
    words = str(error)
    for password in re.findall(r"(?:://[^:@/]*:|password\s*=\s*'?)([^@&\s']+)", url):
        words = words.replace(password, "***").replace(unquote(password), "***")
    if said := re.search(r"ERROR: +(.*)", words):
        remedy = "Check table=, query= and cursor=."
        if said[1].startswith("permission denied"):
            remedy = "Grant it to the URL's user: each declared column is read, and the cursor."
        return refused(f"The database refused the extract: {said[1]}. {remedy}")
    cause = words.partition("\n")[0].rstrip(".")
    return lost(f"The extract broke off: {cause}. The next load starts from the same point.")
