"""The counts, the matrix and the zones that `calibrate` is given."""

import os
from typing import Any

from trajsim._support import PathLike, TrajsimError, refuse_unused
from trajsim.data import Counts, DaysOff, ODMatrix
from trajsim.loading.options import EngineOptions
from trajsim.network import RoadNetwork, Zones
from trajsim.planning.options import CalibrateOptions
from trajsim.readers.counts.opening import counts_in
from trajsim.readers.counts.sources import Files, Sources, listed_files
from trajsim.readers.matrices.opening import matrix_in
from trajsim.readers.matrices.zones import read_zones
from trajsim.readers.options import CountOptions


def read_inputs(
    network: RoadNetwork,
    days_off: DaysOff,
    counts: Counts | Files | None,
    od: ODMatrix | Files | None,
    zones: Zones | PathLike | None,
    options: CalibrateOptions,
) -> tuple[Counts | None, ODMatrix | None, Zones | None, dict[str, Any]]:
    """Read what is given as a file.

    Args:
        network: The roads.
        days_off: The dates that are no working days.
        counts: Traffic counts, or their files.
        od: A matrix, or its files.
        zones: Zones, or their file.
        options: What the files can't say about themselves.

    Returns:
        The counts, the matrix, the zones if they are not the matrix's, and the reports of reading them.
    """
    if counts is None and od is None:
        raise TrajsimError("There is nothing to calibrate to; add `counts`, or `od` with `zones`.")
    count_files = [] if counts is None or isinstance(counts, Counts) else listed_files(counts)
    matrix_files = [] if od is None or isinstance(od, ODMatrix) else listed_files(od)
    if matrix_files and zones is None:
        raise TrajsimError("The matrix of `od` needs its zones; add `zones`.")
    refuse_unused(
        {"zones": True} if zones is not None and isinstance(od, ODMatrix) else {}, (), "a matrix that has its own"
    )
    if counts is None:
        refuse_unused(EngineOptions.among(vars(options)).changed(), (), "a matrix alone, which is reproduced as it is")
    reading = CountOptions.among(vars(options))
    if not (count_files or matrix_files):
        reading.refuse_unused((), "counts or a matrix that have been read already")
    if isinstance(zones, str | os.PathLike):
        zones = read_zones(zones, network, column=options.zone_column)
    elif options.zone_column:
        refuse_unused({"zone_column": True}, (), "a run without a file of zones")
    sources = Sources(reading, len(count_files) + len(matrix_files))
    with sources.reading():
        if not (counts is None or isinstance(counts, Counts)):
            counts = counts_in(sources, count_files, network, days_off)
        if not (od is None or isinstance(od, ODMatrix)):
            assert zones is not None
            od = matrix_in(sources, matrix_files, zones, days_off)
    figures: dict[str, Any] = {}
    if counts is not None:
        network.require_same(counts.network.fingerprint, "The table of counts")
        figures["counts"] = counts.report
    if od is not None:
        network.require_same(od.zones.network.fingerprint, "The matrix")
        figures["matrix"] = od.report.adding(od.zones.report)
    elif zones is not None:
        network.require_same(zones.network.fingerprint, "The table of `zones`")
        figures["zones"] = zones.report
        if faulty := [name for name, each in zones.activity.items() if not (each >= 0).all()]:
            raise TrajsimError(f"The {faulty[0]} of some zones is negative or no number; correct that column.")
    return counts, od, None if od else zones, figures
