from . import cli as cli, demo as demo, loading as loading
from ._support import (
    Balance as Balance,
    Bools as Bools,
    Floats as Floats,
    Ints as Ints,
    Options as Options,
    PathLike as PathLike,
    Report as Report,
    TrajsimError as TrajsimError,
    clock as clock,
    csv_cells as csv_cells,
    existing_file as existing_file,
    option as option,
    progress as progress,
    show_progress as show_progress,
    sumo_programs as sumo_programs,
)
from .data import (
    UNDER_WAY as UNDER_WAY,
    Counts as Counts,
    Days as Days,
    DaysOff as DaysOff,
    Frame as Frame,
    ODMatrix as ODMatrix,
    Traces as Traces,
    Trips as Trips,
    TripStream as TripStream,
    export as export,
    kind_of as kind_of,
    read_days as read_days,
    stream_trips as stream_trips,
    tours as tours,
    without_parking as without_parking,
    write_trips as write_trips,
)
from .data.exporting import Export as Export, Exporter as Exporter
from .data.trip_stream import in_order_of_departure as in_order_of_departure
from .describing import info as info
from .evaluation import maps as maps
from .evaluation.comparison.comparing import compare as compare
from .evaluation.comparison.result import Comparison as Comparison
from .evaluation.day_study import evaluate_days as evaluate_days
from .evaluation.junctions.tables import JunctionTables as JunctionTables
from .evaluation.options import (
    CompareOptions as CompareOptions,
    EvaluateOptions as EvaluateOptions,
    ValidateOptions as ValidateOptions,
)
from .evaluation.report import write_report as write_report
from .evaluation.study import evaluate as evaluate
from .evaluation.tables import Evaluation as Evaluation
from .evaluation.validation.validating import Validation as Validation, validate as validate
from .loading import fleet_mix as fleet_mix, sumo_configuration as sumo_configuration, vehicle_kinds as vehicle_kinds
from .loading.link_flows import LinkFlows as LinkFlows
from .loading.mesoscopic import mesoscopic_settings as mesoscopic_settings
from .loading.options import LoadOptions as LoadOptions, VehicleOptions as VehicleOptions
from .loading.scenario import Scenario as Scenario
from .loading.verdict import sumo_verdict as sumo_verdict
from .matching.options import (
    DayOptions as DayOptions,
    MatchOptions as MatchOptions,
    RealTripsOptions as RealTripsOptions,
)
from .matching.pipeline import match as match
from .matching.real_data import match_file as match_file, real_trips as real_trips
from .matching.slotting import to_days as to_days
from .models.checkpoint import Checkpoint as Checkpoint
from .models.contract import Model as Model, load as load
from .models.csgan.config import CSGANConfig as CSGANConfig
from .models.csgan.journeys import trips_of_days as trips_of_days
from .models.csgan.model import CSGAN as CSGAN
from .models.demand.contract import Demand as Demand
from .models.demand.departures import Departures as Departures, NoDepartures as NoDepartures
from .models.demand.od import ODDemand as ODDemand
from .models.demand.routes import RouteDemand as RouteDemand
from .models.logit import LogitRouteChoice as LogitRouteChoice
from .models.logit_model import LogitConfig as LogitConfig, LogitModel as LogitModel
from .models.options import DrawOptions as DrawOptions, FitOptions as FitOptions, split_places as split_places
from .models.other_class import trips_for_class as trips_for_class
from .models.route_choice import RouteChoice as RouteChoice, avoiding as avoiding, lane_by_lane as lane_by_lane
from .models.segments import Segment as Segment
from .models.travel_times import TravelTimes as TravelTimes
from .models.trip_model import TripModel as TripModel
from .models.ts_trajgen.config import TSTrajGenConfig as TSTrajGenConfig
from .models.ts_trajgen.model import TSTrajGen as TSTrajGen
from .models.ts_trajgen.route_choice import TSTrajGenRouteChoice as TSTrajGenRouteChoice
from .models.vehicle_classes import VehicleClass as VehicleClass
from .network import (
    Changes as Changes,
    CityOptions as CityOptions,
    Places as Places,
    RoadNetwork as RoadNetwork,
    Zones as Zones,
    read_city as read_city,
    read_network as read_network,
    roads_at as roads_at,
    sumo_ids as sumo_ids,
)
from .planning.adapting import adapt as adapt
from .planning.assignment.assigning import assign as assign
from .planning.calibration.calibrating import calibrate as calibrate
from .planning.following.follower import Follower as Follower
from .planning.forecasting.forecasting import forecast as forecast
from .planning.opening import load_for_city as load_for_city
from .planning.options import (
    AdaptOptions as AdaptOptions,
    AssignOptions as AssignOptions,
    CalibrateOptions as CalibrateOptions,
    FutureOptions as FutureOptions,
)
from .privacy.audit import audit as audit
from .privacy.dry_run import forecast_release as forecast_release
from .privacy.ledger import Ledger as Ledger
from .privacy.officer import check_release as check_release
from .privacy.options import (
    AuditOptions as AuditOptions,
    ForecastOptions as ForecastOptions,
    ReleaseOptions as ReleaseOptions,
    SplitOptions as SplitOptions,
)
from .privacy.release import release as release
from .privacy.units import split as split
from .readers.contract import (
    CountReader as CountReader,
    GpsReader as GpsReader,
    MapReader as MapReader,
    RouteReader as RouteReader,
    Sheet as Sheet,
)
from .readers.counts.growing import CountFeed as CountFeed
from .readers.counts.opening import read_counts as read_counts
from .readers.gps.source import read_traces as read_traces
from .readers.maps.build import build_network as build_network
from .readers.matrices.opening import read_matrix as read_matrix
from .readers.matrices.zones import read_zones as read_zones
from .readers.options import BuildOptions as BuildOptions, CountOptions as CountOptions, ReadOptions as ReadOptions
from .readers.routes.opening import read_trips as read_trips
from .readers.routes.sumo_types import VehicleType as VehicleType, read_vehicle_types as read_vehicle_types
from .routing import Paths as Paths

__version__: str
