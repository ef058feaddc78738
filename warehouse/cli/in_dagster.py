"""The project's Dagster definitions, and how a command that is no batch shows up in Dagster."""

from typing import TYPE_CHECKING

from warehouse.cli import discovery, here
from warehouse.cli.output import say

if TYPE_CHECKING:
    from warehouse.orchestration.launch import Location


def location() -> "Location":
    """The star among the module's own definitions, whose checks a load has to run."""
    import dagster as dg

    from warehouse.orchestration.definitions import JOB
    from warehouse.orchestration.launch import Location

    star, module = here.declared_star(), discovery.import_declarations()
    defs = getattr(module, "defs", None)
    candidates = [defs() if callable(defs) else defs, *vars(module).values()]
    for definitions in (one for one in candidates if isinstance(one, dg.Definitions)):
        jobs = [job.name for job in definitions.jobs or ()]
        for graph, _ in star.defined.values():
            if graph.name(JOB) in jobs:
                return Location(graph, star.project, module.__name__, definitions)
    if not star.defined:
        star.definitions()
    graph, definitions = next(iter(star.defined.values()))
    return Location(graph, star.project, module.__name__, definitions)


def record(command: str) -> None:
    """Call this after changing the star outside a batch, so that Dagster shows the new star."""
    from warehouse.orchestration.launch import record_command

    try:
        record_command(location(), command)
    except Exception as error:  # The command's own work is done, so this does not fail it.
        warning = f"Warning: Dagster will not show this until the next load. {error}"
        say(warning, colour="yellow", err=True)
