"""The cluster that `.ci/trino` starts, as a BI tool sees it. As a program, waits until it is up."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from importlib.util import find_spec
from urllib.parse import urlsplit

import pytest

URL = os.environ.get("WAREHOUSE_TEST_TRINO")
ABSENT = "They need a Trino cluster: run .ci/trino."

needed = pytest.mark.skipif(not URL, reason=ABSENT)


def ask(query, settings=None):
    """Run Trino's own SQL, past the warehouse's translator."""
    from trino.dbapi import connect

    url = urlsplit(URL)
    options = {"catalog": url.path[1:], "session_properties": settings}
    with closing(connect(url.hostname, url.port, url.username, **options)) as client:
        return [tuple(row) for row in client.cursor().execute(query).fetchall()]


def wait_for_nodes():
    """Until both answer: a node that was killed is listed as active for a while."""
    if not find_spec("trino"):
        raise SystemExit(f"{sys.executable} lacks the trino package: pip install -e '.[dev]'.")
    for _ in range(180):
        with suppress(Exception):
            if ask("SELECT count(DISTINCT node_id) FROM system.runtime.tasks") == [(2,)]:
                return
        time.sleep(1)
    raise TimeoutError("The cluster does not have two nodes that answer.")


@contextmanager
def both_nodes_reading():
    """Check that each node reads many rows meanwhile. Trino soon forgets a task, so this polls."""
    nodes, is_over = set(), threading.Event()

    def watch():
        while len(nodes) < 2 and not is_over.wait(2):
            nodes.update(
                ask("SELECT node_id FROM system.runtime.tasks WHERE raw_input_rows > 50000")
            )

    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            yield
        finally:
            is_over.set()
    watching.result()
    assert nodes == {("coordinator",), ("worker",)}


if __name__ == "__main__":
    wait_for_nodes()
