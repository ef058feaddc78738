"""Compare what is published with the model, table by table."""

from collections import Counter

from tests.model.tables import END, Dimension, Fact


class Comparison:
    def __init__(self, site):
        self.site = site
        self.keys, self.serials = {}, {}
        """Each version that has ever been has one surrogate key, and each key one version."""

    def check(self, state):
        with self.site.engine.read() as self.reader:
            # A first batch that is blocked makes no tables.
            is_built = state.published or "presentation.fact_sales" in self.reader.tables()
            for name, table in state.tables.items() if is_built else ():
                if isinstance(table, Dimension):
                    self._check_dimension(name, table)
                if isinstance(table, Fact):
                    self._check_fact(table)
            for waiting in ("quarantine", "suspense"):
                self._check_waiting(waiting, state.tables)

    def _check_waiting(self, waiting, tables):
        """A line of a Query that was delivered twice alike may wait under either delivery."""
        listed = "source, source_record_id, source_file, source_line"
        found = self.reader.rows(f"SELECT {listed} FROM quality.{waiting}")
        expected = [
            (name, record.key, record.file.name, record.line)
            for name, table in tables.items()
            for record in getattr(table, waiting)
        ]
        if waiting == "suspense" and "invoices" in tables:
            found, expected = ([row[:2] for row in rows] for rows in (found, expected))
        assert Counter(found) == Counter(expected), waiting

    def _check_dimension(self, name, table):
        parent = "target_key" if table.target else "NULL"
        found = self.reader.rows(
            f"""
            SELECT {name}_key, {", ".join(table.settings.columns)},
                   date_trunc('second', valid_from), date_trunc('second', valid_to),
                   is_current, is_deleted, is_placeholder, {parent}
            FROM presentation.dim_{name} WHERE {name}_key > 0 ORDER BY id, valid_from
            """
        )
        versions = [version for key in sorted(table.members) for version in table.members[key]]
        expected = [
            (
                *version.row.values(),
                *(instant.replace(microsecond=0) for instant in (version.start, version.end)),
                version.end == END,
                version.is_deleted,
                version.is_placeholder,
                self._key(version.parent) if table.target else None,
            )
            for version in versions
        ]
        assert [row[1:] for row in found] == expected, name
        for (key, *_), version in zip(found, versions, strict=True):
            assert self.keys.setdefault(version.serial, key) == key, "a key has changed"
            assert self.serials.setdefault((name, key), version.serial) == version.serial, "reused"

    def _check_fact(self, table):
        columns = [*table.settings.columns, *(["ref", "day"] if table.headers else [])]
        found = self.reader.rows(
            f"""
            SELECT {", ".join(columns)}, target_key, is_flagged FROM presentation.fact_sales
            LEFT JOIN presentation.dim_audit USING (audit_key) ORDER BY id
            """
        )
        expected = [
            (*row.values.values(), self._key(row.member), row.is_flagged)
            for _, row in sorted(table.rows.items())
        ]
        assert found == expected, "sales"

    def _key(self, serial):
        return serial if serial < 0 else self.keys[serial]
