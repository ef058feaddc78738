import pytest

pytest.register_assert_rewrite("tests.orchestration.dagster_view")

from tests.harness import source  # noqa: E402
from warehouse import CountNearAverage, Dimension, Fact, HasRows, Reference  # noqa: E402


@pytest.fixture
def shop(site):
    """Pending: a customer and three sales. One is rejected, and one is for a late customer."""
    customer = Dimension("customer", source("customers", "id, city"), key="id")
    sales = source("sales", "sale, customer, day date, amount int", error_limit=1)
    references, rules = [Reference(customer, "customer")], [HasRows(), CountNearAverage()]
    site.declare(
        [customer],
        [Fact("sales", sales, key="sale", date="day", references=references, rules=rules)],
    )
    site.deliver("customers", "C1,Oslo")
    site.deliver("sales", "S1,C1,2025-03-01,1 / S2,C2,2025-03-03,2 / S3,C1,2025-03-03,*x*")
    return site
