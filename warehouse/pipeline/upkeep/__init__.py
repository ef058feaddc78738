"""Changes that need no declarations and no gate: rollback, skip and prune."""

from warehouse.pipeline.upkeep.pruning import Pruned, prune
from warehouse.pipeline.upkeep.rollbacks import rollback
from warehouse.pipeline.upkeep.skipping import bring_back, skip

__all__ = ["Pruned", "bring_back", "prune", "rollback", "skip"]
