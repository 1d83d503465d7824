"""The counts, the matrix and the zones that `calibrate` is given."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from trajsim._support import PathLike, TrajsimError, UnusedOption, refuse_unused
from trajsim.data import Counts, DaysOff, ODMatrix
from trajsim.network import RoadNetwork, Zones
from trajsim.planning.options import CalibrateOptions
from trajsim.readers.counts.count_tables import COUNT_ROLES
from trajsim.readers.counts.matrices import MATRIX_ROLES, read_matrix
from trajsim.readers.counts.opening import read_counts
from trajsim.readers.counts.zones import read_zones
from trajsim.readers.options import CountOptions

_Table = TypeVar("_Table")


def read_inputs(
    network: RoadNetwork,
    days_off: DaysOff,
    counts: Counts | PathLike | None,
    od: ODMatrix | PathLike | None,
    zones: Zones | PathLike | None,
    options: CalibrateOptions,
) -> tuple[Counts | None, ODMatrix | None, dict[str, Any]]:
    """Read what is given as a file.

    Args:
        network: The roads.
        days_off: The dates that are no working days.
        counts: Traffic counts, or their file.
        od: A matrix, or its file.
        zones: The zones of the matrix's file, or their file.
        options: What the files can't say about themselves.

    Returns:
        The counts, the matrix, and the reports of reading them.
    """
    if counts is None and od is None:
        raise TrajsimError("There is nothing to calibrate to; add `counts`, or `od` with `zones`.")
    has_count_file = isinstance(counts, str | os.PathLike)
    has_matrix_file = isinstance(od, str | os.PathLike)
    if (zones is not None) != has_matrix_file:
        raise TrajsimError("A matrix's file and its zones go together; give both `od` and `zones`, or neither.")
    reading = CountOptions.among(vars(options))
    if not (has_count_file or has_matrix_file):
        reading.refuse_unused((), "counts or a matrix that have been read already")
    if isinstance(zones, str | os.PathLike):
        zones = read_zones(zones, network, column=options.zone_column)
    elif options.zone_column:
        refuse_unused({"zone_column": True}, (), "a run without a file of zones")
    if isinstance(counts, str | os.PathLike) and isinstance(od, str | os.PathLike):
        assert zones is not None
        counts, od = _read_both(
            partial(read_counts, counts, network, days_off=days_off),
            partial(read_matrix, od, zones, days_off=days_off),
            reading,
        )
    if isinstance(counts, str | os.PathLike):
        counts = read_counts(counts, network, reading, days_off=days_off)
    if isinstance(od, str | os.PathLike):
        assert zones is not None
        od = read_matrix(od, zones, reading, days_off=days_off)
    figures: dict[str, Any] = {}
    if counts is not None:
        network.require_same(counts.network.fingerprint, "The table of counts")
        figures["counts"] = counts.report
    if od is not None:
        network.require_same(od.zones.network.fingerprint, "The matrix")
        figures["matrix"] = od.report.adding(od.zones.report)
    return counts, od, figures


def _read_both(
    counts_by: Callable[[CountOptions], Counts], matrix_by: Callable[[CountOptions], ODMatrix], options: CountOptions
) -> tuple[Counts, ODMatrix]:
    """Read two files by one set of `options`. An option is refused only if it has no effect on either file.

    A column's role that both kinds of table have is taken to be that of the counts.
    """
    of_matrix = {role: name for role, name in options.columns.items() if role in MATRIX_ROLES.keys() - COUNT_ROLES}
    of_counts = {role: name for role, name in options.columns.items() if role not in of_matrix}
    counts, unused = _read_with_what_applies(counts_by, replace(options, columns=of_counts))
    matrix, also_unused = _read_with_what_applies(matrix_by, replace(options, columns=of_matrix))
    refuse_unused(dict.fromkeys(name for name in unused if name in also_unused), (), "the counts or the matrix")
    return counts, matrix


def _read_with_what_applies(read: Callable[[CountOptions], _Table], options: CountOptions) -> tuple[_Table, list[str]]:
    """Give what `read` makes of the `options` that act on its file, and the names of the others."""
    try:
        return read(options), []
    except UnusedOption as error:
        if error.name == "columns":  # each file was given its own
            raise
        table, unused = _read_with_what_applies(
            read, replace(options, **{error.name: getattr(CountOptions(), error.name)})
        )
        return table, [error.name, *unused]
