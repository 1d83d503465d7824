from . import (
    day_frames as day_frames,
    day_labels as day_labels,
    day_noise as day_noise,
    days as days,
    tours as tours,
    trip_tables as trip_tables,
)
from .carrying import Carrier as Carrier, concerned as concerned
from .counts import (
    DAY_S as DAY_S,
    GOOD_GEH as GOOD_GEH,
    Counts as Counts,
    Site as Site,
    count_scores as count_scores,
    geh as geh,
    is_in_a_total as is_in_a_total,
    is_in_flow_band as is_in_flow_band,
)
from .dates import DaysOff as DaysOff, stray_days as stray_days
from .day_moves import (
    LENGTH_BOUNDS as LENGTH_BOUNDS,
    LENGTH_CLASSES as LENGTH_CLASSES,
    Moves as Moves,
    moves_of as moves_of,
)
from .days import Days as Days, Frame as Frame, read_days as read_days
from .exporting import EXPORTERS as EXPORTERS, export as export
from .grid import Grid as Grid
from .kinds import ZIP_MAGIC as ZIP_MAGIC, kind_of as kind_of
from .legs import in_legs as in_legs, without_parking as without_parking
from .matrices import ODMatrix as ODMatrix
from .modes import (
    BIKE as BIKE,
    DRIVE as DRIVE,
    MODE_CLASSES as MODE_CLASSES,
    MODES as MODES,
    WALK as WALK,
    class_of_label as class_of_label,
)
from .person_columns import rival_ids as rival_ids
from .provenance import (
    PROVENANCES as PROVENANCES,
    PUBLIC as PUBLIC,
    Provenance as Provenance,
    least_safe as least_safe,
    made_from as made_from,
    provenance_named as provenance_named,
    shows_people as shows_people,
)
from .reading import SKIPPED_WORKSHEET as SKIPPED_WORKSHEET, UNITS as UNITS, Reading as Reading, Unit as Unit
from .tours import PARKED as PARKED, are_tours as are_tours, in_turn as in_turn, vehicle_names as vehicle_names
from .traces import (
    SAME_TIME_ELSEWHERE as SAME_TIME_ELSEWHERE,
    SWAPPED as SWAPPED,
    Layout as Layout,
    Traces as Traces,
    TraceStream as TraceStream,
    is_on_earth as is_on_earth,
    track_keys as track_keys,
)
from .trip_files import read_trips as read_trips, stream_trips as stream_trips, write_trips as write_trips
from .trip_ids import DistinctIds as DistinctIds, distinct_ids as distinct_ids, numbered_ids as numbered_ids
from .trip_stream import UNDER_WAY as UNDER_WAY, TripStream as TripStream
from .trip_tables import NOMINAL_DEPARTURE as NOMINAL_DEPARTURE
from .trips import BATCH_TRIPS as BATCH_TRIPS, TYPE_COLUMN as TYPE_COLUMN, Trips as Trips, in_batches as in_batches
from .vehicle_classes import vehicle_class as vehicle_class
