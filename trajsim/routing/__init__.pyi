from .dissection import dissect as dissect, fastest_path_cch as fastest_path_cch, hierarchy_of as hierarchy_of
from .hierarchy import (
    CustomisedHierarchy as CustomisedHierarchy,
    Hierarchy as Hierarchy,
    Shortcuts as Shortcuts,
    fast_min as fast_min,
)
from .hubs import (
    Hubs as Hubs,
    Marks as Marks,
    best_step_nearby as best_step_nearby,
    cost_nearby as cost_nearby,
    mark as mark,
    unmark as unmark,
)
from .paths import Paths as Paths
from .search import (
    PathWriter as PathWriter,
    Search as Search,
    add_destination as add_destination,
    best_step as best_step,
    climb as climb,
    collect_paths as collect_paths,
    cost_to_go as cost_to_go,
    forget as forget,
    least_costs as least_costs,
    least_paths as least_paths,
    list_options as list_options,
    set_destination as set_destination,
    write_least_path as write_least_path,
)
from .similarity import (
    energy_score as energy_score,
    hausdorff_and_edr as hausdorff_and_edr,
    overlaps as overlaps,
    warp_distances as warp_distances,
)
