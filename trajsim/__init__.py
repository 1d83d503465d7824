"""Learn how a city travels from GPS, and generate new road-network trips for SUMO.

    network = trajsim.read_network("city.net.xml")
    trips = trajsim.match(trajsim.read_traces("gps.csv"), network)
    demand = trajsim.TSTrajGen().fit(trips, seed=0).generate(10_000, seed=1)
    trajsim.export(demand, "sumo", "scenario/")

Each name is imported when it is first used, so importing the package is quick.
"""

from typing import TYPE_CHECKING

from trajsim.lazy import lazy_names

if TYPE_CHECKING:
    from trajsim.building.build import build_network as build_network
    from trajsim.days import Days as Days
    from trajsim.days import read_days as read_days
    from trajsim.errors import TrajsimError as TrajsimError
    from trajsim.evaluation.day_study import evaluate_days as evaluate_days
    from trajsim.evaluation.report import write_report as write_report
    from trajsim.evaluation.study import evaluate as evaluate
    from trajsim.evaluation.tables import Evaluation as Evaluation
    from trajsim.exporting import Exporter as Exporter
    from trajsim.exporting import export as export
    from trajsim.models.contract import Model as Model
    from trajsim.models.contract import TripStream as TripStream
    from trajsim.models.contract import load as load
    from trajsim.models.csgan.journeys import trips_of_days as trips_of_days
    from trajsim.models.csgan.model import CSGAN as CSGAN
    from trajsim.models.tstrajgen.model import TSTrajGen as TSTrajGen
    from trajsim.network import RoadNetwork as RoadNetwork
    from trajsim.network import read_network as read_network
    from trajsim.privacy.audit import audit as audit
    from trajsim.privacy.ledger import Ledger as Ledger
    from trajsim.privacy.release import release as release
    from trajsim.privacy.units import split as split
    from trajsim.progress import show_progress as show_progress
    from trajsim.sources.kinds import info as info
    from trajsim.sources.real import match_file as match_file
    from trajsim.sources.real import real_trips as real_trips
    from trajsim.traces.matching import match as match
    from trajsim.traces.reading import read_traces as read_traces
    from trajsim.traces.slotting import to_days as to_days
    from trajsim.traces.table import Traces as Traces
    from trajsim.trip_files import read_trips as read_trips
    from trajsim.trip_files import stream_trips as stream_trips
    from trajsim.trip_files import write_trips as write_trips
    from trajsim.trips import Trips as Trips

__version__ = "0.1.0"

_HOMES = {
    "building.build": "build_network",
    "days": "Days read_days",
    "errors": "TrajsimError",
    "evaluation.day_study": "evaluate_days",
    "evaluation.report": "write_report",
    "evaluation.study": "evaluate",
    "evaluation.tables": "Evaluation",
    "exporting": "Exporter export",
    "models.contract": "Model TripStream load",
    "models.csgan.journeys": "trips_of_days",
    "models.csgan.model": "CSGAN",
    "models.tstrajgen.model": "TSTrajGen",
    "network": "RoadNetwork read_network",
    "privacy.audit": "audit",
    "privacy.ledger": "Ledger",
    "privacy.release": "release",
    "privacy.units": "split",
    "progress": "show_progress",
    "sources.kinds": "info",
    "sources.real": "match_file real_trips",
    "traces.matching": "match",
    "traces.reading": "read_traces",
    "traces.slotting": "to_days",
    "traces.table": "Traces",
    "trip_files": "read_trips stream_trips write_trips",
    "trips": "Trips",
}

if not TYPE_CHECKING:
    __all__, __getattr__, __dir__ = lazy_names(__name__, _HOMES)
