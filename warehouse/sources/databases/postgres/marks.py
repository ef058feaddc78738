"""Decide which rows of a table an incremental extract may leave out.

A cursor's own high-water mark would miss a row that commits late. So the mark is the oldest
transaction that was still open when the extract began, and the next extract takes each row that
this or a later transaction wrote. Marks only rise, so whatever that repeats was in the extract
just before.

That is complete only if no row can appear or change without being written. So the mark also has a
fingerprint of all else that decides what the table shows. If that differs, every row is fetched.
"""

from collections.abc import Iterable
from typing import NamedTuple

import xxhash

from warehouse.sources.databases.postgres.session import Session, literal


class Window(NamedTuple):
    condition: str = "true"
    """Chooses the rows of `origin` to fetch."""
    mark: str | None = None
    """Where the next extract starts."""


def written_since(
    session: Session, mark: str | None, relations: Iterable[int], columns: Iterable[str]
) -> Window:
    """`relations` are the oids of the table and its partitions; `columns` are those fetched."""
    oids = f"'{{{','.join(map(str, relations))}}}'::oid[]"
    if not _shows_its_writers(session, oids):
        return Window()
    fingerprint = _fingerprint(session, oids, columns)
    [(oldest,)] = session.rows("SELECT txid_snapshot_xmin(txid_current_snapshot())")
    new_mark = f"{fingerprint}:{oldest}"
    marked, _, since = (mark or "").partition(":")
    if marked != fingerprint or int(since) > oldest:
        return Window(mark=new_mark)
    # A row keeps only the low 32 bits of its transaction's number.
    distance = f"(origin.xmin::text::bigint - {int(since)}) & 4294967295"
    span = f"SELECT txid_snapshot_xmax(txid_current_snapshot()) - {int(since)}"
    return Window(f"({distance}) < ({span})", new_mark)


def _shows_its_writers(session: Session, oids: str) -> bool:
    """Whether each row has an `xmin` that may be read, and no policy can hide a row for a time."""
    [(shows,)] = session.rows(f"""
        SELECT bool_and(
            (c.relkind = 'p' OR c.relkind = 'r' AND am.amname IS NOT DISTINCT FROM 'heap')
            AND NOT row_security_active(c.oid)
            AND (has_table_privilege(c.oid, 'SELECT') OR EXISTS (
                SELECT FROM pg_inherits WHERE inhrelid = c.oid AND inhparent = ANY({oids}))))
        FROM pg_class AS c LEFT JOIN pg_am AS am ON am.oid = c.relam
        WHERE c.oid = ANY({oids})""")
    return bool(shows)


def _fingerprint(session: Session, oids: str, columns: Iterable[str]) -> str:
    """A restore or a crash may use transaction numbers again. The first ends in a start of the
    server, and the second in a reset of its statistics."""
    facts = session.rows(f"""
        SELECT concat_ws(' ', 'server', current_database(), pg_postmaster_start_time(), stats_reset)
        FROM pg_stat_bgwriter
        UNION ALL
        SELECT concat_ws(' ', 'database', oid) FROM pg_database WHERE datname = current_database()
        UNION ALL
        SELECT concat_ws(' ', 'table', oid, relfilenode) FROM pg_class WHERE oid = ANY({oids})
        UNION ALL
        SELECT concat_ws(' ', 'column', attrelid, attname, xmin) FROM pg_attribute
        WHERE attrelid = ANY({oids}) AND attname IN ({", ".join(map(literal, columns))})
        UNION ALL
        SELECT concat_ws(' ', 'label', oid, enumlabel) FROM pg_enum""")
    return xxhash.xxh3_128_hexdigest(repr(sorted(facts)).encode())
