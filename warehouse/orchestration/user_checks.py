"""A project's own asset checks: the batch that they read, and how a blocking one stops it."""

import re
from collections.abc import Iterable
from typing import Any

import dagster as dg
import polars as pl

from warehouse import sql
from warehouse.declarations.source import Source
from warehouse.orchestration.graph import Graph
from warehouse.orchestration.run import Run
from warehouse.orchestration.upstream import location_of
from warehouse.problems import Problem
from warehouse.quality.findings import Failure
from warehouse.records import REJECT


class Staged:
    """The resource `staged`: the star as it will be if this run's batch is published."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def sql(self, query: str) -> pl.DataFrame:
        """The result of a SELECT in DuckDB's dialect.

        It may read every dimension, fact, bridge and mart. `stg_<source>` has the records that
        this batch brings from a source, less those that its schema rejects.
        """
        return self._run.do(self._result, query.strip().removesuffix(";"))

    def _result(self, query: str) -> pl.DataFrame:
        run, words = self._run, set(re.findall(r"\w+", query.lower()))
        sources = {
            name: self._arriving(source)
            for source in run.graph.star.sources
            if (name := f"stg_{source.name}").lower() in words
        }
        if run.is_open:
            self._stage(words)
        select = f"SELECT * FROM ({query}\n) AS staged"
        with run.earlier() as star:
            if not star.reader:
                raise Problem("There is no warehouse yet.", is_shareable=True)
            return star.reader.result(sql.steps(sources, select) if sources else select)

    def _stage(self, words: set[str]) -> None:
        """A fact is complete after its own step. Any other table may change until the last."""
        load = self._run.load
        facts = {table.table.lower(): table for table in (*load.star.facts, *load.star.bridges)}
        for name in words & {node.key.path[-1].lower() for node in self._run.graph.presented}:
            load.steps.place(facts[name]) if name in facts else load.steps.check()

    def _arriving(self, source: Source) -> str:
        load, rows = self._run.load, sql.values(source.columns, [])
        if self._run.is_open and (staged := load.steps.stage(source)).arriving:
            rows = str(staged.records.where(f"_batch = {load.batch.id} AND _severity < {REJECT}"))
        return f"SELECT {sql.names(source.columns)} FROM {rows} AS r"


def evaluated(
    run: Run, instance: dg.DagsterInstance, since: float = 0
) -> list[dg.AssetCheckEvaluation]:
    """The results that checks have given in this run."""
    kind = dg.DagsterEventType.ASSET_CHECK_EVALUATION
    entries = instance.all_logs(run.run_id, of_type=kind) if run.run_id else []
    return [
        entry.get_dagster_event().event_specific_data  # type: ignore[misc]
        for entry in entries
        if entry.timestamp >= since
    ]


def run_missing(run: Run, context: dg.AssetExecutionContext) -> list[dg.AssetCheckEvaluation]:
    """Run the blocking checks that have not seen this batch, as in a retry."""
    job = context.job_def
    job = job.asset_selection_data.parent_job_def if job.asset_selection_data else job
    location = location_of(context)
    known = location.asset_graph if location else job.asset_layer.asset_graph
    keys = blocking_keys(run.graph, map(known.get_check_spec, known.asset_check_keys))
    if not keys or not run.is_open:
        return []
    seen = evaluated(run, context.instance, run.load.recorded.since)
    if missing := keys - {one.asset_check_key for one in seen}:
        if not missing <= set(job.asset_layer.asset_graph.asset_check_keys):
            job = context.repository_def.get_implicit_global_asset_job_def()
        found = evaluate(run, job, missing, context.run.run_config.get("resources") or {})
    else:
        found = []
    block_on(run, [*seen, *found])
    return found


def evaluate(
    run: Run, job: dg.JobDefinition, keys: set[dg.AssetCheckKey], config: Any
) -> list[dg.AssetCheckEvaluation]:
    """Run some checks on the batch, here and now, and keep no record of that run."""
    checks = job.get_subset(asset_selection=frozenset(), asset_check_selection=frozenset(keys))
    own = run.graph.name("load")
    needed = checks.required_resource_keys - {own}
    result = checks.execute_in_process(
        {
            "resources": {name: value for name, value in config.items() if name in needed},
            "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
        },
        resources={own: dg.ResourceDefinition.hardcoded_resource(run)},
        raise_on_error=False,
    )
    found = list(result.get_asset_check_evaluations())
    return found + [
        dg.AssetCheckEvaluation(
            key.asset_key, key.name, False, description="It raised an error.", blocking=True
        )
        for key in sorted(keys - {one.asset_check_key for one in found})
    ]


def blocking_keys(graph: Graph, specs: Iterable[dg.AssetCheckSpec]) -> set[dg.AssetCheckKey]:
    return {spec.key for spec in specs if spec.blocking and _is_users(graph, spec.key)}


def stopping(graph: Graph, found: Iterable[dg.AssetCheckEvaluation]) -> list[dg.AssetCheckKey]:
    """Those that keep Dagster from running the assets downstream."""
    return [
        one.asset_check_key
        for one in found
        if one.blocking and not one.passed and one.severity == dg.AssetCheckSeverity.ERROR
        if _is_users(graph, one.asset_check_key)
    ]


def block_on(run: Run, found: Iterable[dg.AssetCheckEvaluation]) -> None:
    """Record the batch as blocked, if any of these results stops it."""
    failures = [
        Failure(
            "warehouse.checks",
            "CheckFailed",
            "halt",
            f"The check {key.name} on {key.asset_key.to_user_string()} has failed.",
        )
        for key in stopping(run.graph, found)
    ]
    if failures and run.is_open:
        run.load.block(failures)


def _is_users(graph: Graph, key: dg.AssetCheckKey) -> bool:
    """Whether it is the project's own check, on an asset before the gate."""
    nodes = [*graph.staged, graph.events]
    own = {graph.gate.key, *(spec.key for node in nodes for spec in node.checks.values())}
    return key not in own and any(node.key == key.asset_key for node in nodes)
