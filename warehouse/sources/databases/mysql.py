"""What is particular to MySQL and MariaDB: exact values, and ConnectorX to fetch them in bulk."""

import re
from collections.abc import Iterator, Mapping, Sequence

import polars as pl
import sqlalchemy as sa

from warehouse.sources.databases.columns import ROW_GROUP

IN_UTC = "SET time_zone = '+00:00'"

# The protocol's numbers for the types of columns.
_SMALLINT, _INT, _TIMESTAMP, _BIGINT, _BIT, _VARCHAR = 2, 3, 7, 8, 16, 253
_FRACTIONS = (0, 4, 5, 246)
_STRINGS = (15, 249, 250, 251, 252, 253, 254, 255)
_LOST = ("1053", "1317", "1927")
"""The server is stopping, or somebody has killed the query or its connection."""


def is_its(url: str) -> bool:
    return url.startswith(("mysql", "mariadb"))


def exact_values(
    connection: sa.Connection, origin: str, kinds: Mapping[str, object], commas: Sequence[bool]
) -> list[str]:
    """The SQL that fetches each of these values of `origin`, which have these types."""
    connection.exec_driver_sql(IN_UTC)
    charsets = ", ".join(f"CHARSET(MAX({value}))" for value in kinds)
    [found] = connection.exec_driver_sql(f"SELECT {charsets} FROM {origin} WHERE 1 = 0")
    return list(map(_exactly, kinds, kinds.values(), found, commas))


def _exactly(value: str, kind: object, charset: str, wants_comma: bool) -> str:
    """The server's own text is exact for every type, the date 0000-00-00 included."""
    if kind in _STRINGS and charset == "binary":
        return f"CONCAT(_utf8mb4 0x5c78, LOWER(HEX({value})))"
    if kind in (_SMALLINT, _INT, _BIGINT, _VARCHAR):
        return value
    text = f"CAST({value}{' + 0' * (kind == _BIT)} AS CHAR)"
    if kind == _TIMESTAMP:
        return f"CONCAT({text}, '+00:00')"
    return f"REPLACE({text}, '.', ',')" if wants_comma and kind in _FRACTIONS else text


def columnar_url(url: sa.URL) -> str | None:
    """None if the URL has options, such as those of TLS, which only its own driver honours."""
    if url.query.keys() - {"charset"} or not url.host:
        return None
    # It would otherwise leave a tunnel's port for the socket of whichever server is local.
    return url.set(drivername="mysql", query={"prefer_socket": "false"}).render_as_string(False)


def batches(url: str, select: str) -> Iterator[pl.DataFrame]:
    """The first has the types, and no rows."""
    import connectorx

    stream = connectorx.read_sql(
        url,
        select,
        return_type="arrow_stream",
        pre_execution_query=IN_UTC,
        batch_size=ROW_GROUP,
    )
    yield pl.DataFrame(stream.schema.empty_table())
    yield from map(pl.DataFrame, stream)


def server_message(error: BaseException) -> str | None:
    """What the server has against the statement, if that is why ConnectorX has failed."""
    said = re.search(r"ERROR (\d+) \(\w+\): (.*) }", str(error))
    return said[2] if said and said[1] not in _LOST else None
