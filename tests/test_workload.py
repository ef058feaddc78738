"""The benchmark's workload gives the answers that plain SQL over its files gives."""

import shutil
from contextlib import nullcontext
from decimal import Decimal

from tests.projects import REPOSITORY, Folder
from tests.trino import cluster

WORKLOAD = REPOSITORY / "benchmarks" / "workload"
ANSWERS = """
    SELECT count(*), sum(billed), count(*) FILTER (is_flagged),
           (SELECT count(*) FROM quality.quarantine),
           (SELECT count(*) FROM presentation.dim_patient WHERE is_placeholder),
           count(*) FILTER (plan = 'bronze'), count(*) FILTER (plan = 'silver'),
           count(*) FILTER (plan = 'gold')
    FROM presentation.fact_claims
    JOIN presentation.dim_audit USING (audit_key)
    JOIN presentation.dim_patient USING (patient_key)
"""
AFTER = {
    "1": (997_028, Decimal("498820124.39"), 5_972, 4_022, 1_000, 327_702, 329_202, 329_207),
    "2": (1_006_998, Decimal("503776957.13"), 6_029, 4_066, 0, 334_360, 335_807, 335_811),
}


def test_a_million_claims_in_two_deliveries(site, tmp_path):
    folder = Folder(tmp_path, WORKLOAD / "project", ["assets", "checks"], site.url)
    shutil.copy(WORKLOAD / "generate.py", tmp_path)
    folder.run("generate", "deliveries", "--claims", "1000000", "--seed", "0")
    for delivery, answers in AFTER.items():
        shutil.copytree(
            tmp_path / "deliveries" / delivery, tmp_path / "landing", dirs_exist_ok=True
        )
        with cluster.both_nodes_reading() if site.url else nullcontext():
            folder.warehouse("load")
        assert folder.rows(ANSWERS) == [answers]
