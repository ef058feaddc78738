"""The guide's example, and then what the command line and Dagster do when a mirror fails."""

import subprocess
import sys
import time

import dagster as dg

from tests.mirrors.stars import first_day
from tests.projects import REPOSITORY, Folder
from tests.test_docs import follow
from warehouse.engines import choose_engine

SALES = "SELECT count(*) FROM presentation.fact_sales"
WAITING = "SELECT count(*) FROM pg_locks WHERE NOT granted"


def test_the_guide_and_then_a_kill_and_an_outage(tmp_path, bi):
    folder = Folder(tmp_path, parts=[])
    follow((REPOSITORY / "docs/guides/bi-tools.md").read_text(), folder)
    engine = choose_engine(None, tmp_path / "data/warehouse.duckdb")
    bi.assert_equals(engine)
    assert "In cents" in bi.value("SELECT col_description('presentation.fact_sales'::regclass, 3)")

    (tmp_path / "landing/sales/2.csv").write_text("sale_id,day,amount\nS3,2025-07-02,1\n")
    # The mirror's last statement has to wait for this lock, with all of its rows written.
    with (
        bi.transaction("LOCK quality._mirror IN SHARE MODE"),
        subprocess.Popen([sys.executable, "-m", "warehouse", "load"], cwd=tmp_path) as load,
    ):
        while not bi.value(WAITING):
            assert load.poll() is None
            time.sleep(0.3)
        assert (folder.value(SALES), bi.value(SALES)) == (3, 2)
        load.kill()
    assert bi.value(SALES) == 2
    assert "Nothing new" in folder.warehouse("load")
    bi.assert_equals(engine)

    with bi.out_of_reach():
        said = folder.warehouse("rollback", status=1)
    assert "Rolled back batch 2" in said and "The mirror BI_URL is behind" in said


def test_a_dagster_run_fails_without_its_mirror_and_a_blocked_one_reaches_it(site, bi):
    first_day(site)
    job = site.star.definitions().resolve_job_def("load")
    with dg.DagsterInstance.ephemeral() as instance:
        with bi.out_of_reach():
            result = job.execute_in_process(instance=instance, raise_on_error=False)
        assert result.get_failed_step_keys() == {"mirrors"}
        site.deliver("sales", "").write_text("other,columns\n1,2\n")
        assert not job.execute_in_process(instance=instance, raise_on_error=False).success
    assert bi.value("SELECT is_last_batch FROM quality.last_blocked")
