from .cost_table import LeastCosts as LeastCosts
from .dissection import (
    LEAST_STEP_S as LEAST_STEP_S,
    dissect as dissect,
    fastest_path_cch as fastest_path_cch,
    hierarchy_of as hierarchy_of,
)
from .hierarchy import CustomisedHierarchy as CustomisedHierarchy, Hierarchy as Hierarchy, fast_min as fast_min
from .hubs import (
    HubLabels as HubLabels,
    HubSearch as HubSearch,
    add_nearby_destination as add_nearby_destination,
    clear_nearby_destinations as clear_nearby_destinations,
    cost_nearby as cost_nearby,
)
from .legs import DETOURS as DETOURS, Legs as Legs, split_into_legs as split_into_legs
from .paths import Paths as Paths, differing_routes as differing_routes
from .search import (
    PathWriter as PathWriter,
    Search as Search,
    add_destination as add_destination,
    backward_search as backward_search,
    clear_destinations as clear_destinations,
    collect_paths as collect_paths,
    cost_to_go as cost_to_go,
    least_costs as least_costs,
    least_paths as least_paths,
    list_turns as list_turns,
    set_destination as set_destination,
    sharing_searches as sharing_searches,
    write_least_path as write_least_path,
)
from .similarity import (
    dtw_distances as dtw_distances,
    energy_score as energy_score,
    hausdorff_and_edr as hausdorff_and_edr,
    overlaps as overlaps,
)
