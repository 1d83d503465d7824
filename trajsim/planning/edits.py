"""What a scheme does to a network and its signal plans, edit by edit."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from trajsim._support import Bools, Ints
from trajsim.loading.queues.lanes import Layout
from trajsim.loading.queues.signals import GREEN
from trajsim.loading.surroundings import Surroundings
from trajsim.network import Changes, Junctions, Names, RoadNetwork, class_bit

# Each kind of edit, as a sentence says it of one and of several.
KINDS = {
    "added road": ("adds a road", "adds {} roads"),
    "new roundabout": ("builds a roundabout", "builds {} roundabouts"),
    "closed road": ("closes a road", "closes {} roads"),
    "removed road": ("removes a road", "removes {} roads"),
    "speed limit": ("changes the speed limit of a road", "changes the speed limits of {} roads"),
    "lanes": ("changes the lanes of a road", "changes the lanes of {} roads"),
    "permissions": ("changes who may use a road", "changes who may use {} roads"),
    "banned turn": ("bans a turn", "bans {} turns"),
    "new turn": ("allows a turn", "allows {} turns"),
    "new signal": ("adds a signal", "adds {} signals"),
    "removed signal": ("removes a signal", "removes {} signals"),
    "retimed signal": ("retimes a signal", "retimes {} signals"),
    "right of way": ("changes the right of way of a junction", "changes the right of way of {} junctions"),
    "turning lanes": ("changes the turning lanes of a junction", "changes the turning lanes of {} junctions"),
}
AT_A_JUNCTION = tuple(KINDS)[7:]
# Releases of netconvert differ in whether the rarer classes may use a street.
_USERS = ("passenger", "taxi", "hov", "bus", "coach", "delivery", "truck", "trailer", "motorcycle", "bicycle", "tram")
_NAMED = 2  # places of one kind in a sentence


class Edit(NamedTuple):
    """One change."""

    kind: str
    road: int  # of the new network, or after those, among `removed_roads`; at a junction, one that leads there
    place: str  # its street or junction
    text: str


def removed_roads(changes: Changes) -> list[int]:
    """Give the old roads of some `changes` that the new network lacks altogether."""
    is_there = np.bincount(changes.road_map.old, minlength=len(changes.old)) > 0
    return list(np.flatnonzero(~is_there & changes.old.allowed).tolist())


def edits_of(changes: Changes, surroundings: Sequence[Surroundings] = (), time_s: float = 0.0) -> list[Edit]:
    """List some `changes`, with the signal plans that run at `time_s` in any `surroundings` of before and after."""
    before, after = surroundings or (Surroundings(changes.old), Surroundings(changes.new))
    names = Names(changes.old), Names(changes.new)
    edits = [
        *_of_roads(changes, *names),
        *_of_junctions(changes, _turns(before, time_s), _turns(after, time_s), names[1]),
    ]
    return sorted(edits, key=lambda each: list(KINDS).index(each.kind))


def in_words(edits: Sequence[Edit]) -> list[str]:
    """Sum up some `edits` in one phrase for each kind, such as "closes 2 roads (Main Street)"."""
    phrases = []
    for kind, (one, several) in KINDS.items():
        if own := list({each.text: each.place for each in edits if each.kind == kind}.values()):
            places = list(dict.fromkeys(own))
            where = "; ".join(places[:_NAMED]) + "; and more" * (len(places) > _NAMED)
            phrases.append(f"{one if len(own) == 1 else several.format(f'{len(own):,}')} ({where})")
    return phrases


def _of_roads(changes: Changes, old_names: Names, names: Names) -> Iterator[Edit]:
    old, new, road_map = changes.old, changes.new, changes.road_map

    def edit(kind: str, road: int, what: str, own: tuple[Names, int] | None = None) -> Edit:
        known, number = own or (names, road)
        text = known.with_id(number)
        place = known.streets[number] or f"edge {known.network.tables.edge_ids[number]}"
        return Edit(kind, road, place, f"{text[0].upper()}{text[1:]}: {what}.")

    rings = np.array([road for road in new.whole_tables.roundabout_edges if changes.is_added[road]], np.int64)
    for road in np.setdiff1d(np.flatnonzero(changes.is_added), rings).tolist():
        yield edit("added road", road, f"new for {new.vclass} vehicles")
    junction = Junctions(new).group[new.tables.to_junction[rings]] if len(rings) else rings
    for ring in (rings[junction == each] for each in np.unique(junction)):
        place = _place(names, new.tables.to_junction[ring].tolist())
        yield from (
            Edit("new roundabout", road, place, f"At {place}: a roundabout is built.") for road in ring.tolist()
        )
    for road in np.unique(road_map.new[old.allowed[road_map.old] & ~new.allowed[road_map.new]]).tolist():
        yield edit("closed road", road, f"closed to {new.vclass} vehicles")
    for number, road in enumerate(removed_roads(changes)):
        if not road_map.is_outside[road]:
            yield edit("removed road", len(new) + number, "removed", (old_names, road))
    for road in np.flatnonzero(changes.speed_factor != 1).tolist():
        kmh = 3.6 * new.speed[road]
        yield edit("speed limit", road, f"{kmh / changes.speed_factor[road]:.0f} km/h becomes {kmh:.0f} km/h")
    for road in np.flatnonzero(changes.lane_factor != 1).tolist():
        yield edit(
            "lanes", road, f"the lanes go from {new.lanes[road] / changes.lane_factor[road]:.0f} to {new.lanes[road]}"
        )
    before, after = (
        np.bitwise_or.reduceat(each.tables.lane_classes, each.tables.lane_offsets[:-1]) for each in (old, new)
    )
    before = before[changes.old_ends[1]]
    for road in np.flatnonzero(changes.is_known & ((before ^ after) & sum(map(class_bit, _USERS)) > 0)).tolist():
        sides = {"closed to": before[road] & ~after[road], "opened to": after[road] & ~before[road]}
        classes = {how: [each for each in _USERS if bits & class_bit(each)] for how, bits in sides.items()}
        yield edit("permissions", road, "; ".join(f"{how} {', '.join(each)}" for how, each in classes.items() if each))


def _place(names: Names, nodes: list[int]) -> str:
    return names.junction(nodes) or f"junction {names.network.whole_tables.junction_ids[nodes[0]]}"


def _turns(surroundings: Surroundings, time_s: float) -> pd.DataFrame:
    """Describe each turn that the class of some `surroundings` may take, by the plans that run at `time_s`."""
    network = surroundings.network
    layout = Layout.of(network)
    links = layout.links[~layout.lanes["is_bay"][layout.links["lane"]]]
    cycles = surroundings.plans.cycles(layout.signal_ids, links, time_s)
    is_green, cycle_s = cycles.is_green, cycles.usual_s.sum(axis=1)
    # The middle of the green, as a point on the cycle's circle, tells an offset or another order of the phases.
    middle_s = cycles.begin_s[:, None] + np.cumsum(cycles.usual_s, axis=1) - cycles.usual_s / 2
    share = cycles.usual_s / cycle_s[:, None]
    when = np.sum(is_green * np.sin(np.pi * share) * np.exp(2j * np.pi * middle_s / cycle_s[:, None]), axis=1)
    table = pd.DataFrame({
        "road": layout.lanes["road"][links["lane"]], "onto": links["to_road"], "lanes": 1,
        "has_signal": links["signal"] >= 0, "rule": links["rule"], "cycle_s": cycle_s,
        "green_s": np.sum(cycles.usual_s * is_green, axis=1), "longest_s": np.sum(cycles.most_s * is_green, axis=1),
        "protected_s": np.sum(cycles.usual_s * (cycles.lights == GREEN), axis=1),
        "when_x": when.real.round(3), "when_y": when.imag.round(3),
    })  # fmt: skip
    table = table[network.graph.arcs_between(table["road"].to_numpy(), table["onto"].to_numpy()) >= 0]
    groups = table.groupby(["road", "onto"])
    return groups.max().assign(lanes=groups.size()).reset_index()


def _of_junctions(changes: Changes, before: pd.DataFrame, after: pd.DataFrame, names: Names) -> Iterator[Edit]:
    """Compare the turns of `before` and `after` between the roads that some `changes` keep, by their new `names`."""
    new = changes.new
    before = before.assign(road=changes.new_ends[1, before["road"]], onto=changes.new_ends[0, before["onto"]])
    before = before[_meet(new, before["road"].to_numpy(), before["onto"].to_numpy())]
    is_new_node = ~_meet(changes.old, changes.old_ends[1, after["road"]], changes.old_ends[0, after["onto"]])
    turns = before.merge(after[~is_new_node], "outer", ["road", "onto"], suffixes=("_was", ""), indicator="side")
    node = new.tables.to_junction

    def edit(kind: str, road: int, what: str) -> Edit:
        place = _place(names, [node[road]])
        return Edit(kind, road, place, f"At {place}: {what}.")

    for kind, side, how in (("banned turn", "left_only", "banned"), ("new turn", "right_only", "now allowed")):
        for road, onto in turns.loc[turns["side"] == side, ["road", "onto"]].to_numpy().tolist():
            yield edit(kind, road, f"the turn from {names.with_id(road)} onto {names.with_id(onto)} is {how}")
    signals = np.flatnonzero(changes.more_signals)
    # A signal is counted by the junction of the network that has it.
    owner = np.where(changes.more_signals > 0, node, -1 - changes.old.tables.to_junction[changes.old_ends[1]])
    for road in signals[np.unique(owner[signals], return_index=True)[1]].tolist():
        is_added = changes.more_signals[road] > 0
        yield edit(
            "new signal" if is_added else "removed signal", road, f"a signal is {'added' if is_added else 'removed'}"
        )
    turns = turns[(turns["side"] == "both") & (turns["has_signal"] == turns["has_signal_was"])]
    has_signal = turns["has_signal"].astype(bool)

    def differ(*columns: str) -> pd.Series:
        return sum((turns[name] - turns[f"{name}_was"]).abs() > 0.01 for name in columns) > 0

    is_as_wide = changes.lane_factor == 1
    kinds = {
        "retimed signal": has_signal & differ("cycle_s", "green_s", "longest_s", "protected_s", "when_x", "when_y"),
        "right of way": ~has_signal & differ("rule"),
        "turning lanes": differ("lanes") & is_as_wide[turns["road"]] & is_as_wide[turns["onto"]],
    }
    for kind, rows in kinds.items():
        for _, own in turns[rows].groupby(node[turns["road"][rows]]):
            turn = own.loc[(own["green_s"] - own["green_s_was"]).abs().idxmax()]
            what = f"the {kind} of {len(own)} of its turns {'changes' if kind == 'right of way' else 'change'}"
            yield edit(kind, int(turn["road"]), _timing(turn, names) if kind == "retimed signal" else what)


def _meet(network: RoadNetwork, roads: Ints, onto: Ints) -> Bools:
    """Tell whether each of some `roads` of a `network` ends where the one of `onto` begins. -1 is no road."""
    tables = network.tables
    return np.asarray(
        (roads >= 0) & (onto >= 0) & (roads != onto) & (tables.to_junction[roads] == tables.from_junction[onto])
    )


def _timing(turn: pd.Series, names: Names) -> str:
    """Say what has changed about the signal of a `turn`, on a road that `names` knows."""
    parts = {"cycle_s": "the cycle", "green_s": f"the green for {names.with_id(int(turn['road']))}"}
    changed = [
        f"{part} goes from {turn[f'{name}_was']:.0f} s to {turn[name]:.0f} s"
        for name, part in parts.items()
        if abs(turn[name] - turn[f"{name}_was"]) >= 0.5
    ]
    return ", and ".join(changed) or "the offset, the phases or their control change"
