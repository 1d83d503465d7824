"""A page with a map that pans, zooms, finds a street and shows a road's figures on a click."""

import json
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from trajsim._support import Floats, PathLike
from trajsim.data import PUBLIC, Provenance
from trajsim.evaluation.page import write_page
from trajsim.network import Changes, Names, RoadNetwork
from trajsim.planning.edits import removed_roads

_STYLE = """
#frame { position: relative }
#map { width: 100%; height: min(640px, 70vh); outline: 1px solid #ccc; cursor: grab; touch-action: none; display: block;
  object-fit: contain }
#box { position: absolute; top: 8px; right: 8px; max-width: 40%; max-height: 90%; overflow: auto; background: #fffe;
  border: 1px solid #ccc; padding: .4em .8em; font-size: 14px }
#details { white-space: pre-line; overflow-wrap: anywhere }
#close { float: right; margin-left: .6em }
#find { width: 16em }
.controls > * { font: inherit; max-width: 100%; margin-bottom: .3em }
.key span { margin-right: 1.2em; display: inline-block }
@media screen and (max-width: 600px) { #box { position: static; max-width: none }
  .controls > * { min-height: 2.4em; font-size: 16px } }
@media print { .controls, #box, #hint { display: none } #map { height: 105mm } #atlas { break-inside: avoid } }
"""
_MAP = """<section id="atlas"><h2>Map</h2><p class="controls">
<select id="layer" aria-label="What the map shows"></select>
<button id="in">Zoom in</button> <button id="out">Zoom out</button>
<input id="find" type="search" list="streets" placeholder="Find a street or an edge" aria-label="Find">
<span id="found" role="status"></span></p><datalist id="streets"></datalist>
<div id="frame"><canvas id="map"></canvas>
<div id="box" hidden><button id="close" aria-label="Close">&times;</button><div id="details"></div></div></div>
<p id="legend" class="key"></p>
<p id="hint" class="note">Drag to pan, and scroll or pinch to zoom. Click a road or a mark for its figures. Each
direction is drawn on its own side of the street, and gets arrows as you zoom in. North is up.</p></section>"""


class Layer(NamedTuple):
    """One view of the map. Its first field colours the roads, and a click shows all of them."""

    name: str
    fields: Mapping[str, Floats]  # a number for each road
    is_a_change: bool = False  # whether the first field has a sign


class Marker(NamedTuple):
    """A mark on a road: a dot at its middle or its end, or a band along it."""

    road: int
    kind: str
    lines: list[str]  # what a click shows
    is_at_its_end: bool = False
    is_a_band: bool = False


class Overlay(NamedTuple):
    """What a page draws on the map by itself."""

    script: str  # a file of this package, which runs after map.js
    data: Mapping[str, Any]  # the script finds it as data.overlay
    style: str
    roads: Sequence[int]  # those that the map must have


class Map(NamedTuple):
    """What a map shows."""

    network: RoadNetwork
    layers: Sequence[Layer] = ()
    markers: Sequence[Marker] = ()
    colours: Mapping[str, str] = {}  # of each kind of marker
    changes: Changes | None = None  # the roads that these remove are drawn too, and numbered after the network's own
    overlay: Overlay | None = None
    provenance: Provenance = PUBLIC  # of all that the page shows


def write_map_page(
    path: PathLike, title: str, above: Iterable[str], content: Map, below: Iterable[str], *, force: bool
) -> None:
    """Write a page at `path` under a `title`, with elements `above` and `below` the map of some `content`.

    Only with `force` does it replace a file that is not an unedited page of ours.
    """
    overlay = content.overlay
    embedded = json.dumps(_data(content), separators=(",", ":")).replace("<", "\\u003c")
    scripts = ["map.js", *([overlay.script] if overlay else [])]
    script = "".join(resources.files(__package__).joinpath(name).read_text("utf-8") for name in scripts)
    body = [
        *above,
        _MAP,
        *below,
        f'<script id="data" type="application/json">{embedded}</script><script>{script}</script>',
    ]
    write_page(
        path, title, body, _STYLE + (overlay.style if overlay else ""), provenance=content.provenance, force=force
    )


def _data(content: Map) -> dict[str, Any]:
    network, layers, markers, colours, changes, overlay, _ = content
    tables = network.tables
    lines = np.split(tables.shape_xy, tables.shape_offsets[1:-1])
    ids = list(tables.edge_ids)
    names = Names(network)
    owners = [(names, road) for road in range(len(network))]
    if changes and (removed := removed_roads(changes)):
        names = Names(changes.old)
        lines += list(changes.road_map.old_xy[removed])
        ids += [f"{changes.old.tables.edge_ids[road]} (removed)" for road in removed]
        owners += [(names, road) for road in removed]
    is_shown = np.append(network.allowed, np.ones(len(ids) - len(network), np.bool_))
    is_shown |= np.any([next(iter(layer.fields.values())) for layer in layers], axis=0)
    is_shown[[*(marker.road for marker in markers), *(overlay.roads if overlay else ())]] = True
    roads = np.flatnonzero(is_shown)
    owners = [owners[road] for road in roads]
    streets, street = np.unique([own.streets[road] for own, road in owners], return_inverse=True)
    kinds = {marker.kind: marker.is_a_band for marker in markers}
    return {
        "ids": [ids[road] for road in roads],
        "streets": streets.tolist(),
        "street": street.tolist(),
        # Each is what follows the street's name.
        "stretches": [(own.road(road) or own.direction(road)).removeprefix(own.streets[road]) for own, road in owners],
        "lines": [np.rint(lines[road]).astype(int).ravel().tolist() for road in roads],
        "kerb": -1 if network.whole_tables.is_lefthand else 1,
        "layers": [
            layer._asdict()
            | {"fields": [[name, np.rint(each[roads]).astype(int).tolist()] for name, each in layer.fields.items()]}
            for layer in layers
        ],
        "markers": [marker._replace(road=int(np.searchsorted(roads, marker.road)))._asdict() for marker in markers],
        "kinds": {
            kind: {"colour": colour, "is_a_band": kinds[kind]} for kind, colour in colours.items() if kind in kinds
        },
        "overlay": overlay.data if overlay else None,
    }
