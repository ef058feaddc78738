"""The steps from the user's files to a proposed star, in order."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from warehouse import progress
from warehouse.scaffold.modelling import fact_keys, keys, links, shape
from warehouse.scaffold.modelling.cutting import cut_dimensions, keep_every_record
from warehouse.scaffold.modelling.order import find_order
from warehouse.scaffold.modelling.roles import name_everything
from warehouse.scaffold.profiling.column_types import choose_types
from warehouse.scaffold.profiling.store import Store
from warehouse.scaffold.profiling.tally import Tally
from warehouse.scaffold.proposal import Hints, Proposal


@progress.as_step("warehouse init")
def infer(tables: Sequence[Proposal], hints: Hints) -> list[Proposal]:
    """The sources' proposals, filled in from all their records, and any dimension cut from one."""
    with TemporaryDirectory() as folder, closing(Store(Path(folder))) as store:
        for table in tables:
            with progress.step(f"Reading {table.source}", table.files):
                store.read(table)
            _profile(table, store, hints)
        _relate(tables, store)
        shape.classify(tables)
        for table in tables:
            if table.is_dimension:
                keys.find_history(table, store)
            else:
                fact_keys.settle_key(table, tables, store)
        cut = [each for t in tables if not t.is_dimension for each in cut_dimensions(t, store)]
        tables = [*tables, *(keep_every_record(t) for t in tables if t.key_faults)]
        shape.join_headers(tables)
        for table in tables:
            shape.judge_flow(table, store)
            find_order(table, hints)
    links.align_types(tables)
    name_everything([*tables, *cut])
    return [*tables, *cut]


@progress.as_step("Profiling {table.source}")
def _profile(table: Proposal, store: Store, hints: Hints) -> None:
    tallies = {}
    for done, column in enumerate(table.columns):
        progress.report(progress.Counted(done, len(table.columns), "columns"))
        tallies[column] = Tally(store.values(table, column), hints.date_formats)
    choose_types(table, tallies, hints)
    store.type(table)
    keys.find_own_key(table, store)
    if not table.key:
        keys.find_dated_key(table, store)


@progress.as_step("Looking for references")
def _relate(tables: Sequence[Proposal], store: Store) -> None:
    """Links help to find the keys of several columns, which may then be linked to in turn."""
    keyed = [table for table in tables if table.key]
    for table in tables:
        links.find_links(table, keyed, store)
        if not table.key:
            keys.find_joint_key(table, store)
    lists = [t for t in tables if t.key[1:] and not any(column.is_time for column in t.columns)]
    for table in tables:
        links.find_links(table, lists, store)
