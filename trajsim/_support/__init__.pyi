from . import clock as clock, progress as progress, sumo_programs as sumo_programs
from .arrays import Array as Array, Bools as Bools, Floats as Floats, Ints as Ints, norms as norms
from .balancing import Margin as Margin, fitted_to as fitted_to
from .clock import PERIODS as PERIODS
from .compiled import (
    as_float32 as as_float32,
    as_int64 as as_int64,
    in_parallel as in_parallel,
    inline_kernel as inline_kernel,
    kernel as kernel,
    keyed_uniform as keyed_uniform,
    sums_in_order as sums_in_order,
)
from .csv_text import csv_cells as csv_cells
from .divergence import (
    binned_jsd as binned_jsd,
    counted_jsd as counted_jsd,
    frequencies as frequencies,
    jsd as jsd,
    r_squared as r_squared,
)
from .drafts import is_scratch as is_scratch, scratch_folder as scratch_folder
from .errors import TrajsimError as TrajsimError, UnusedOption as UnusedOption
from .files import (
    PathLike as PathLike,
    existing_file as existing_file,
    is_an_input as is_an_input,
    protecting_inputs as protecting_inputs,
    starts_with as starts_with,
)
from .options import (
    Options as Options,
    default_of as default_of,
    option as option,
    refuse_unused as refuse_unused,
    role_pairs as role_pairs,
    shared as shared,
    spec_of as spec_of,
    type_of as type_of,
)
from .outputs import (
    INVENTORY as INVENTORY,
    OutputFolder as OutputFolder,
    check_replaceable as check_replaceable,
    drafting_folder as drafting_folder,
    inventory_of as inventory_of,
    writing_file as writing_file,
)
from .packed import (
    GZIP_MAGIC as GZIP_MAGIC,
    refuse_archive_bomb as refuse_archive_bomb,
    refuse_zip_bomb as refuse_zip_bomb,
    unpacked as unpacked,
)
from .parquet import (
    METADATA_KEY as METADATA_KEY,
    PARQUET_MAGIC as PARQUET_MAGIC,
    open_parquet as open_parquet,
    parquet_columns as parquet_columns,
    stored_metadata as stored_metadata,
    write_sealed_parquet as write_sealed_parquet,
)
from .progress import log as log, show_progress as show_progress, stage as stage
from .ragged import (
    gather_rows as gather_rows,
    has_next as has_next,
    offsets_of as offsets_of,
    ranges as ranges,
    row_cumsums as row_cumsums,
    row_of as row_of,
    row_sums as row_sums,
    take_rows as take_rows,
)
from .registry import Registry as Registry
from .report import Balance as Balance, Report as Report, listed as listed, nonzero as nonzero, sift as sift
from .seals import (
    PAGE_MARK as PAGE_MARK,
    FileKind as FileKind,
    checksum as checksum,
    sealed_table as sealed_table,
    sealed_text as sealed_text,
    unedited_kind as unedited_kind,
    zip_seal as zip_seal,
)
from .spill import (
    by_key as by_key,
    joined as joined,
    read_piece as read_piece,
    sample_of as sample_of,
    spooled as spooled,
)
from .workers import Run as Run, by_rows as by_rows, meanwhile as meanwhile, worker_pool as worker_pool
from .xml_files import root_tag as root_tag, scan_xml as scan_xml
