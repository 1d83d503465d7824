"""`adapt`: carry a model or trips onto an edited, rebuilt or cut-out network."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from trajsim._support import Bools, Report, log, stage
from trajsim.data import Carrier, Trips
from trajsim.models.contract import Model
from trajsim.network import Changes, RoadNetwork
from trajsim.planning.options import AdaptOptions
from trajsim.planning.relation import relate

Source = TypeVar("Source", Model, Trips)
_EXAMPLES = 5


def adapt(source: Source, network: RoadNetwork, options: AdaptOptions | None = None, **keywords: Any) -> Source:
    """Carry a model or trips onto another network of the same place. This uses no data, so a private model stays so.

    Args:
        source: A trip model, a CSGAN model, or trips.
        network: The new network: edited, built again, or cut out of the old one.
        options: What the two networks can't say for sure.
        **keywords: The same options, one by one. `cut_out` says whether trips end at the new network's edge.

    Returns:
        The same kind of thing, on the new network. What was kept, changed, added and removed is in a model's
        `summary`, and in the `report` of trips, under `adapted`.
    """
    adapted: Source = adapted_with_changes(source, network, AdaptOptions.of(options, **keywords))[0]
    return adapted


def adapted_with_changes(source: Model | Trips, network: RoadNetwork, options: AdaptOptions) -> tuple[Any, Changes]:
    """Do what `adapt` does with a `source`, a `network` and `options`, and give the main class's changes too."""
    old = source.network
    new = network.view(old.vclass, timezone=old.timezone)
    with stage("Relating the two networks"):
        road_map = relate(old, new, cut_out=options.cut_out)
        changes = Changes(old, new, road_map)
        figures = described(changes)
    is_unused = changes.is_added & (np.bincount(new.graph.head, ~new.is_u_turn, len(new)) == 0)
    is_a_way_in = changes.is_added & ~is_unused
    is_unused &= ~np.isin(new.tables.from_junction, new.tables.to_junction[is_a_way_in]) | ~_is_at_a_dead_end(new)
    if is_unused.any():
        some = ", ".join(new.edge_ids.filter(is_unused)[:_EXAMPLES].to_pylist())
        log.warning(
            "No turn leads into the added edges %s, so they get no traffic; add connections if they should.", some
        )
    if not isinstance(source, Trips):
        return source.carried(changes, figures), changes
    with stage("Carrying the trips"):
        trips = Carrier(old, new, road_map)(source)
    km = {name: round(float(each.driven_m.sum()) / 1000, 1) for name, each in (("km_before", source), ("km", trips))}
    trips = replace(trips, reading=replace(trips.reading, assigned=()))  # they were assigned on the old network
    return replace(trips, report=Report({"adapted": figures}).adding(trips.report).adding(km)), changes


def _is_at_a_dead_end(network: RoadNetwork) -> Bools:
    """Tell which roads of a `network` are the only one to leave their junction, as the way out of a cul-de-sac is."""
    starts = network.tables.from_junction
    return np.asarray(np.bincount(starts, network.allowed)[starts] == 1)


def described(changes: Changes) -> dict[str, Any]:
    """Count the roads and turns of some `changes` by what became of them, with a few ids of each kind."""
    old = changes.old
    new = changes.new
    road_map = changes.road_map
    is_recut = np.bincount(changes.new_road, minlength=len(new)) > 1
    is_recut[changes.new_road[np.bincount(changes.old_road)[changes.old_road] > 1]] = True
    is_plain = changes.is_known & ~changes.is_changed
    has_its_id = np.array(new.edge_ids) == np.array(old.edge_ids)[changes.old_ends[1]]
    is_there = np.bincount(road_map.old, minlength=len(old)) > 0
    kinds = {
        "kept": (new, is_plain & ~is_recut & has_its_id),
        "renamed": (new, is_plain & ~is_recut & ~has_its_id),
        "split_or_joined": (new, is_plain & is_recut),
        "changed": (new, changes.is_changed),
        "added": (new, changes.is_added),
        "closed": (old, changes.is_lost & is_there),
        "removed": (old, changes.is_lost & ~is_there & ~road_map.is_outside),
        "outside": (old, old.allowed & road_map.is_outside),
    }
    has_both = (changes.new_ends[1, old.graph.tail] >= 0) & (changes.new_ends[0, old.graph.head] >= 0)
    turns = np.column_stack([changes.new_ends[1, old.graph.tail], changes.new_ends[0, old.graph.head]])[has_both]
    turns = turns[turns[:, 0] != turns[:, 1]]
    is_between_known = changes.is_known[new.graph.tail] & changes.is_known[new.graph.head]
    return {
        "from_network": old.fingerprint,
        "as": "a cut-out" if road_map.is_cut_out else "a scheme",
        "roads": {name: int(which.sum()) for name, (_, which) in kinds.items()},
        "changed": {
            "speed": int(np.sum(changes.speed_factor != 1)),
            "lanes": int(np.sum(changes.lane_factor != 1)),
            "signal": int(np.sum(changes.more_signals != 0)),
        },
        "turns": {
            "added": int(np.sum((changes.old_turn < 0) & is_between_known)),
            "removed": int(changes.has_gap(turns.ravel(), np.arange(0, turns.size + 1, 2)).sum()),
        },
        "for_example": {
            name: kinds[name][0].edge_ids.filter(kinds[name][1])[:_EXAMPLES].to_pylist()
            for name in ("changed", "added", "closed", "removed")
        },
    }
