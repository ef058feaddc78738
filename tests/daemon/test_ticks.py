"""What a sensor's tick decides, without a daemon."""

import time

import dagster as dg
import pytest

from tests.harness import Site, source
from warehouse import Dimension, Fact, Reference
from warehouse.orchestration import sensors
from warehouse.pipeline import upkeep
from warehouse.pipeline.load import Load
from warehouse.quality.batch import Options
from warehouse.sources.landing import LandedFile


class Watched(Site):
    """A site with a clock that a test moves on, and with sensors that keep their cursors."""

    def __init__(self, root):
        super().__init__(root)
        self.cursors, self.ages = {}, {}

    def wait(self, seconds=sensors.SETTLE_SECONDS):
        time.sleep(0.06)  # Past the grain of the file system's clock.
        for path in self.project.landing.rglob("*.csv"):
            changed = (str(path), path.stat().st_ctime_ns)
            self.ages[changed] = self.ages.get(changed, 0) + seconds

    def tick(self):
        """The run key of each sensor that asks for a run."""
        asked = {}
        for sensor in sensors.build_sensors(self.star, self.project, "load"):
            with dg.build_sensor_context(cursor=self.cursors.get(sensor.name)) as context:
                if isinstance(answer := sensor(context), dg.RunRequest):
                    asked[sensor.name] = answer.run_key
                self.cursors[sensor.name] = context.cursor
        return asked


def declare(site, not_found="placeholder", **settings):
    shop = Dimension("shop", source("shops", "shop"), key="shop")
    sales = source("sales", "id, shop, amount int", **{"error_limit": 0} | settings)
    references = [Reference(shop, "shop", not_found=not_found)]
    site.declare([shop], [Fact("sales", sales, key="id", references=references)])


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Watched(tmp_path)
    age = property(lambda file: site.ages.get((file.location, file.changed_ns), 0))
    monkeypatch.setattr(LandedFile, "age", age)
    declare(site)
    return site


@pytest.mark.parametrize("not_found", ["placeholder", "unknown", "suspend"])
def test_a_file_that_rows_wait_on_goes_to_late_dimensions(site, not_found):
    declare(site, not_found)
    site.load(sales="A,north,1")
    site.deliver("sales", "B,north,1")
    site.wait()
    assert [*site.tick()] == ["new_deliveries"]
    site.deliver("shops", "north")
    site.wait()
    assert [*site.tick()] == ["late_dimensions"]
    site.load()
    assert not site.tick()
    site.deliver("shops", "south")
    site.wait()
    assert [*site.tick()] == ["new_deliveries"]


def test_a_file_must_be_still_and_so_must_those_before_it(site):
    assert not site.tick()
    site.deliver("sales", "A,north,1", "1.csv")
    site.deliver("sales", "B,north,1", "2.csv")
    assert not site.tick()
    site.wait()
    site.deliver("sales", "A,north,1 / C,north,1", "1.csv")
    assert not site.tick()
    site.wait()
    assert site.tick()


def test_a_tick_neither_waits_for_a_load_nor_asks_for_it_again(site):
    site.load(shops="north")
    site.deliver("sales", "A,north,1")
    site.wait()
    asked = site.tick()
    with Load(site.star, site.project, site.engine, Options()) as running:
        running.judge()
        assert site.tick() == asked  # The daemon starts one run for one key.


def test_a_run_that_failed_is_tried_again_ever_less_often(site):
    site.deliver("sales", "A,north,1")
    keys = set()
    for _ in range(12):
        site.wait(sensors.RETRY_SECONDS * 0.6)
        keys |= {*site.tick().values()}
    assert len(keys) == 4


def test_a_blocked_batch_waits_for_a_change(site):
    site.blocked(sales="A,north,many")
    site.wait(10 * sensors.RETRY_SECONDS)
    assert not site.tick()
    declare(site, error_limit=5)
    assert site.tick()
    declare(site)
    assert not site.tick()
    site.deliver("sales", "A,north,1", "1.csv")
    site.wait()
    assert site.tick()


def test_a_file_that_is_set_aside_waits_until_it_is_brought_back(site):
    site.load(sales="A,north,1")
    site.rollback()
    site.wait()
    assert not site.tick()
    upkeep.bring_back(site.project, site.engine, "sales", "1.csv")
    assert site.tick()


def test_an_idle_tick_opens_neither_the_warehouse_nor_a_file(site, monkeypatch):
    site.load(sales="A,north,1")
    site.wait()
    assert not site.tick()
    monkeypatch.setattr(type(site.engine), "read", None)
    assert not site.tick()
