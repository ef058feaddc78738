"""In the random histories of tests/model, a mirror equals the star after every command.

MIRROR_HISTORIES sets how many run.
"""

import os
from functools import partial
from random import Random

import pytest

from tests.mirrors.bi import VARIABLE
from tests.model.histories.history import History
from tests.model.run import STEPS, result_of
from warehouse import Mirror, Warehouse
from warehouse.mirrors import MirrorBehind, catch_up


class MirroredHistory(History):
    def __init__(self, bi, seed, root):
        self.bi, self.outages, self.seen = bi, Random(seed), []
        self.mirrored = Warehouse(mirrors=[Mirror(VARIABLE)], root=root)
        super().__init__(seed, root)

    def note(self, line):
        """Each command is noted before it runs, and so after the one before it."""
        given = self.mirrored, self.site.project, self.site.engine
        is_last = line == "the end"
        if (version := self.site.engine.version()) != self.seen or is_last:
            self.seen = version
            if self.outages.random() < 0.3 and not is_last:
                self.story.append("the mirror is out of reach")
                with self.bi.out_of_reach(), pytest.raises(MirrorBehind):
                    catch_up(*given)
            else:
                catch_up(*given)
                self.bi.assert_equals(self.site.engine)
        super().note(line)


@pytest.mark.parametrize("seed", range(int(os.environ.get("MIRROR_HISTORIES", 1))))
def test_a_mirror_follows_a_random_history(bi, seed):
    result = result_of(seed, STEPS, partial(MirroredHistory, bi))
    assert not result["failure"], "\n".join([*result["story"], result["failure"]])
