"""Load the value of the asset that a source names as its `asset`."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import dagster as dg

from warehouse.sources.chunks import UnreadableFile


def stored_value(key: dg.AssetKey, instance: dg.DagsterInstance, load: Callable[..., Any]) -> Any:
    """The asset's latest value, or None if it has never been materialized."""
    if not (latest := instance.get_latest_materialization_event(key)):
        return None
    name = key.to_user_string()
    if latest.asset_materialization and latest.asset_materialization.partition:
        raise UnreadableFile(
            f"The asset {name} has partitions, and so no one value. Have it write a file for each "
            "partition, and name it in deps= instead."
        )
    try:
        value = load(key)
    except Exception as error:  # Each I/O manager has errors of its own.
        cause = f"{type(error).__name__}: {error}"
        raise UnreadableFile(f"The value of {name} cannot be loaded. {cause}") from None
    if value is None:
        raise UnreadableFile(f"The asset {name} has no value. Return a frame from it.")
    return value


def value_in_step(key: dg.AssetKey) -> Any:
    """The same, for whichever step begins the batch."""
    context = dg.OpExecutionContext.get()

    def load(key: dg.AssetKey) -> Any:
        manager, layer = getattr(context.resources, "io_manager", None), context.job_def.asset_layer
        if isinstance(manager, dg.InMemoryIOManager):  # It files a value under its run and step.
            output = layer.get_op_output_handle(key)
            made = dg.build_output_context(
                str(output.node_handle), output.output_name, run_id=context.run_id
            )
            return manager.load_input(dg.build_input_context(upstream_output=made))
        if location := location_of(context):
            return location.load_asset_value(key, instance=context.instance)
        return context.load_asset_value(key)

    return stored_value(key, context.instance, load)


def location_of(context: Any) -> dg.RepositoryDefinition | None:
    """Every definition of the code location, unless the run was started on a job alone."""
    with suppress(Exception):
        return context.repository_def
    return None
