"""Each SQL statement with its time, for `warehouse --verbose`."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

STATEMENTS = logging.getLogger("warehouse.statements")


@contextmanager
def logged(sql: str) -> Iterator[None]:
    start = time.perf_counter()
    try:
        yield
    finally:
        if STATEMENTS.level == logging.DEBUG:  # Only when asked by name: SQL may quote a value.
            lines = filter(None, map(str.strip, sql.splitlines()))
            STATEMENTS.debug("-- %.3f s\n%s;", time.perf_counter() - start, "\n".join(lines))
