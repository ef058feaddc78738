"""Run a site's job in this process, and read back what Dagster then shows."""

import dagster as dg

from warehouse.log.deliveries.ledger import Ledger
from warehouse.report.status import Status

PUBLISHING = ["error_events", "presentation/dim_date"]


class View:
    def __init__(self, site, *others):
        self.site, self.others = site, others
        self.instance = dg.DagsterInstance.ephemeral(str(site.root / "dagster"))

    @property
    def definitions(self):
        own = self.site.star.definitions()
        return dg.Definitions.merge(own, *self.others) if self.others else own

    def run(self, selection=None, **config):
        """Run the job `load`, or some of its assets."""
        job = self.definitions.resolve_job_def("load")
        keys = selection and [dg.AssetKey.from_user_string(key) for key in selection]
        settings = {"resources": {"load": {"config": config}}}
        return job.execute_in_process(
            settings, self.instance, asset_selection=keys, raise_on_error=False
        )

    def metadata(self, key):
        event = self.instance.get_latest_materialization_event(dg.AssetKey.from_user_string(key))
        return {name: one.value for name, one in event.asset_materialization.metadata.items()}

    def rows(self, key):
        return self.metadata(key)["dagster/row_count"]

    def check(self, asset, name):
        key = dg.AssetCheckKey(dg.AssetKey.from_user_string(asset), name)
        return self.instance.get_latest_asset_check_evaluation_record(key).evaluation

    def failing(self):
        """The checks whose latest result is not a pass."""
        keys = self.definitions.resolve_asset_graph().asset_check_keys
        found = {key: self.check(key.asset_key.to_user_string(), key.name) for key in keys}
        return {key.to_user_string() for key, one in found.items() if not (one and one.passed)}

    def status(self):
        with self.site.engine.read() as reader:
            return Status.read(reader, Ledger.read(self.site.project, reader), {}).parts

    def assert_true(self):
        """Dagster's counts and its gate are those of `warehouse status`."""
        status = self.status()
        assert status["tables"]
        for table, rows in status["tables"]:
            assert self.rows(f"presentation/{table}") == rows
            assert table.startswith("mart_") or self.rows(table) == rows
        assert self.rows("error_events") == self.site.value(
            "SELECT count(*) FROM quality.error_event"
        )
        assert self.check("error_events", "gate").passed == (not status["blocked"])
