"""Bring one mirror to the published star, in one transaction."""

import time
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import xxhash

from warehouse import sql
from warehouse.declarations.mirror import Mirror
from warehouse.declarations.star import Star
from warehouse.engines.base import Engine, Reader
from warehouse.log.state import State
from warehouse.mirrors import catalog, schema
from warehouse.mirrors.catalog import MADE, Note
from warehouse.mirrors.postgres import Connection, Refused, connected
from warehouse.mirrors.rows import PLACE, Comparer, Difference, Mark
from warehouse.mirrors.schema import FOREIGN, PRIMARY
from warehouse.mirrors.tables import Table, mirrored_tables
from warehouse.project import Project
from warehouse.quality.decisions import DECISIONS

_LOCK = 0x5741524548
"""The number of the advisory lock under which writers of one mirror take turns."""
_MANY_ROWS = 100_000
_WAIT_SECONDS = 30


def update(mirror: Mirror, star: Star, project: Project, engine: Engine, folder: Path) -> None:
    def attempt(*, trusts_marks: bool) -> None:
        with connected(mirror) as connection:
            connection.run(f"SELECT pg_advisory_lock({_LOCK})")
            version = engine.version()
            if reader := engine.read():
                with reader:
                    work = _Update(connection, star, project, reader, version)
                    work.stage(folder, trusts_marks=trusts_marks)
                if engine.version() != version:
                    raise Refused("Another machine has published in the meantime.")
                work.commit()

    try:
        attempt(trusts_marks=True)
    except Refused as refusal:
        if not refusal.sqlstate.startswith("23"):
            raise
        attempt(trusts_marks=False)  # A key is violated, so somebody has edited the mirror's rows.


class _Update:
    def __init__(
        self, mirror: Connection, star: Star, project: Project, reader: Reader, version: object
    ) -> None:
        self.mirror, self.star, self.reader = mirror, star, reader
        self.state = state = State.read(reader)
        began = reader.value("SELECT min(started_at) FROM quality.batch")
        self.note = Note(
            [_digest(project.root.resolve()), _digest(began or project.root.resolve())],
            _digest((version, began, asdict(state))),
        )
        erasures = f"SELECT count(*) FROM {DECISIONS} WHERE action = 'erase'"
        self.erasures = int(reader.value(erasures)) if DECISIONS in state.layouts else 0
        self.notes: dict[str, Note] = {}

    def stage(self, folder: Path, *, trusts_marks: bool) -> None:
        mirror = self.mirror
        mirror.run("BEGIN ISOLATION LEVEL READ COMMITTED")
        catalog.prepare(mirror)
        self.held = held = catalog.read(mirror)
        self.notes = {name: one.note for name, one in held.items() if one.note}
        self._refuse_another_warehouse()
        versions = {note.version for note in self.notes.values()}
        if versions == {self.note.version} and catalog.is_complete(mirror, held):
            return
        tables = {t.name: t for t in mirrored_tables(self.star, self.state, self.reader)}
        if taken := sorted(tables.keys() & held.keys() - self.notes.keys()):
            raise Refused(
                f"It has {', '.join(taken)}, which the warehouse did not make and will not "
                "overwrite. Rename what is there, or mirror into another database."
            )
        comparer = Comparer(self.reader, self.state, mirror, folder)
        with closing(comparer.local):
            empty = self._fit(tables)
            differences = {
                name: comparer.whole(table)
                if name in empty
                else comparer.difference(table, self._mark(table) if trusts_marks else None)
                for name, table in tables.items()
            }
            self._spare_checks(comparer, tables, differences)
            for name, difference in differences.items():
                self._apply(comparer, tables[name], difference)
        self._finish(tables, differences)

    def commit(self) -> None:
        self.mirror.run("COMMIT")
        if due := [name for name, note in self.notes.items() if note.purged != self._purges(name)]:
            self._purge(due)

    def _purges(self, table: str) -> int:
        """Grows with each command that removes rows of this table for good."""
        return self.erasures + self.state.pruned_through * table.startswith("quality.")

    def _refuse_another_warehouse(self) -> None:
        for note in self.notes.values():
            if note.warehouse and not {*note.warehouse} & {*self.note.warehouse}:
                raise Refused(
                    "It is the mirror of another warehouse. Mirror into another database, or let "
                    f"this warehouse take it over with: UPDATE {MADE} SET note = NULL;"
                )

    def _fit(self, tables: dict[str, Table]) -> set[str]:
        """Give the mirror these tables with these columns. Return those that are empty for it."""
        mirror, held = self.mirror, self.held
        kept = {name: table for name, table in tables.items() if name in held}
        emptied = {name for name, table in kept.items() if schema.retyped(table, held[name])}
        for kind in (FOREIGN, PRIMARY):
            for name in self.notes:
                table = tables.get(name, Table(name, {}))
                is_affected = kind == FOREIGN and emptied & {name, *table.references.values()}
                wanted = {} if is_affected else schema.keys(table, kind)
                schema.drop_keys(mirror, name, held[name], kind, wanted)
        if gone := self.notes.keys() - tables.keys():
            mirror.run(f"DROP TABLE {', '.join(sorted(gone))}")
        for name, table in tables.items():
            if name in kept:
                schema.alter(mirror, table, held[name])
            else:
                schema.create(mirror, table)
        return emptied | (tables.keys() - kept.keys())

    def _mark(self, table: Table) -> Mark | None:
        """A mark holds only while the table has the columns and the key that it had then."""
        held, mark = self.held[table.name], self.notes[table.name].mark
        has_key = schema.keys(table, PRIMARY).keys() <= {*held.constraints}
        return Mark(*mark) if mark and has_key and held.columns == table.columns else None

    def _spare_checks(
        self, comparer: Comparer, tables: dict[str, Table], differences: dict[str, Difference]
    ) -> None:
        """PostgreSQL checks foreign keys row by row, which is slow in two cases."""
        parents = {parent for table in tables.values() for parent in table.references.values()}
        losing = [name for name in parents if comparer.count_lost(tables[name], differences[name])]
        for name in tables.keys() & self.notes.keys():
            added, mark = differences[name].added, differences[name].mark
            if added and mark and added.size > max(_MANY_ROWS, mark.rows // 3):
                schema.drop_keys(self.mirror, name, self.held[name], FOREIGN, {})
                continue
            for parent in losing:
                schema.index_references(self.mirror, tables[name], parent)

    def _apply(self, comparer: Comparer, table: Table, difference: Difference) -> None:
        mirror, name = self.mirror, table.name
        if removed := difference.removed:
            if difference.is_fetched:
                columns, is_removed = {PLACE: "text"}, f"held.ctid = removed.{PLACE}::tid"
            else:
                columns = {column: table.columns[column] for column in table.key}
                is_removed = sql.equal("held", "removed", columns)
            mirror.run(f"CREATE TEMPORARY TABLE removed ({schema.definitions(columns)})")
            rows = comparer.local.sql(f"SELECT {sql.names(columns)} FROM {removed.relation}")
            mirror.copy_into("pg_temp.removed", rows)
            mirror.run("ANALYZE pg_temp.removed")
            mirror.run(f"DELETE FROM {name} AS held USING pg_temp.removed WHERE {is_removed}")
            mirror.run("DROP TABLE pg_temp.removed")
        if added := difference.added:
            mirror.copy_into(name, comparer.local.sql(f"FROM {added.relation}"))
            if name not in self.held:
                mirror.run(f"ANALYZE {name}")

    def _finish(self, tables: dict[str, Table], differences: dict[str, Difference]) -> None:
        mirror = self.mirror
        mirror.run("SET CONSTRAINTS ALL IMMEDIATE")
        for kind in (PRIMARY, FOREIGN):
            for name, table in tables.items():
                schema.add_keys(mirror, table, self.held.get(name), kind)
        before = {name: self.notes.get(name, Note(purged=self._purges(name))) for name in tables}
        self.notes = {}
        for name, table in tables.items():
            schema.comment(mirror, table, before[name].comments)
            mark = list(differences[name].mark or ()) or None
            own = replace(self.note, purged=before[name].purged, comments=table.comments)
            self.notes[name] = replace(own, mark=mark)
        catalog.write(mirror, self.notes)

    def _purge(self, tables: list[str]) -> None:
        """A deleted row stays in its table's file until the file is written anew."""
        mirror, deadline = self.mirror, time.monotonic() + _WAIT_SECONDS
        [(now,)] = mirror.rows("SELECT pg_current_xact_id()::xid::text")
        older = f"""
            SELECT pid FROM pg_stat_activity
            WHERE datname = current_database() AND usesysid IS NOT NULL AND pid <> pg_backend_pid()
              AND greatest(age(backend_xmin), age(backend_xid)) >= age('{now}'::xid)
        """
        while sessions := mirror.rows(older):
            if time.monotonic() > deadline:
                raise Refused(
                    "Its rows are up to date, but the erased ones stay in PostgreSQL's files for "
                    f"as long as the process {sessions[0][0]} keeps its transaction open. End that."
                )
            time.sleep(0.1)
        mirror.run(f"VACUUM (FULL, ANALYZE) {', '.join(tables)}")
        mirror.run("VACUUM FULL pg_statistic")  # Its samples are values. It is skipped if not ours.
        mirror.run("BEGIN")
        notes = {name: replace(n, purged=self._purges(name)) for name, n in self.notes.items()}
        catalog.write(mirror, notes)
        mirror.run("COMMIT")


def _digest(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(ascii(value).encode())
