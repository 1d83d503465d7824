"""A page with tables, and a map that pans, zooms and shows a road's figures on a click."""

import json
from collections.abc import Mapping, Sequence
from html import escape
from importlib import resources
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from trajsim._support import Floats, PathLike
from trajsim.evaluation.page import image, table, write_page
from trajsim.evaluation.tables import TextTable
from trajsim.network import RoadNetwork

_STYLE = """
#frame { position: relative }
#map { width: 100%; height: 640px; border: 1px solid #ccc; cursor: grab; touch-action: none; display: block }
#details { position: absolute; top: 8px; right: 8px; max-width: 40%; max-height: 90%; overflow: auto;
  background: #fffe; border: 1px solid #ccc; padding: .4em .8em; white-space: pre-line; font-size: 14px }
#legend span { margin-right: 1.2em; white-space: nowrap }
"""


class Layer(NamedTuple):
    """One view of the map. Its first field colours the roads, and a click shows all of them."""

    name: str
    fields: Mapping[str, Floats]  # a number for each road
    is_a_change: bool = False  # whether the first field has a sign


class Marker(NamedTuple):
    """A dot on a road."""

    road: int
    kind: str
    lines: list[str]  # what a click shows


class Overlay(NamedTuple):
    """What a page draws on the map by itself, and shows right below it."""

    script: str  # a file of this package, which runs after map.js
    data: Mapping[str, Any]  # the script finds it as data.overlay
    body: str
    style: str
    roads: Sequence[int]  # those that the map must have


def write_map_page(
    path: PathLike,
    title: str,
    paragraphs: Sequence[str],
    network: RoadNetwork,
    layers: Sequence[Layer],
    tables: Sequence[TextTable],
    *,
    more_roads: Mapping[str, Floats] | None = None,
    markers: Sequence[Marker] = (),
    colours: Mapping[str, str] | None = None,
    picture: Figure | None = None,
    overlay: Overlay | None = None,
    force: bool,
) -> None:
    """Write the page.

    Args:
        path: The HTML file.
        title: Its title.
        paragraphs: What stands below that.
        network: The roads of the map.
        layers: Its views, if the roads have figures.
        tables: They stand below the map. The first stands above it, unless there is an overlay.
        more_roads: The lines of roads that the network lacks, by name. Their numbers follow those of its own.
        markers: Dots on the map.
        colours: That of each kind of marker.
        picture: A figure to show below the map.
        overlay: What else the map shows.
        force: Whether to replace a file that is not an unedited page of ours.
    """
    more_roads = more_roads or {}
    lines = [*np.split(network.tables.shape_xy, network.tables.shape_offsets[1:-1]), *more_roads.values()]
    has_a_value = np.any([next(iter(layer.fields.values())) for layer in layers], axis=0)
    is_shown = np.append(network.allowed, np.ones(len(more_roads), np.bool_)) | has_a_value
    is_shown[[marker.road for marker in markers]] = True
    is_shown[list(overlay.roads) if overlay else []] = True
    roads = np.flatnonzero(is_shown)
    ids = [*network.tables.edge_ids, *more_roads]
    data = {
        "ids": [ids[road] for road in roads],
        "lines": [np.rint(lines[road]).astype(int).ravel().tolist() for road in roads],
        "layers": [
            layer._asdict()
            | {"fields": [[name, np.rint(each[roads]).astype(int).tolist()] for name, each in layer.fields.items()]}
            for layer in layers
        ],
        "markers": [marker._replace(road=int(np.searchsorted(roads, marker.road)))._asdict() for marker in markers],
        "colours": colours or {},
        "overlay": overlay.data if overlay else None,
    }
    embedded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    scripts = ["map.js", *([overlay.script] if overlay else [])]
    script = "".join(resources.files(__package__).joinpath(name).read_text("utf-8") for name in scripts)
    above = 0 if overlay else 1
    body = [
        *(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs),
        *map(table, tables[:above]),
        '<h2>Map</h2><p><select id="layer" aria-label="What the map shows"></select> <button id="in">Zoom in</button> '
        '<button id="out">Zoom out</button> <input id="find" placeholder="Find an edge" aria-label="Find an edge"></p>'
        '<div id="frame"><canvas id="map"></canvas><div id="details">Drag to pan, scroll to zoom, click a road.</div>'
        '</div><p id="legend"></p>',
        *([image(picture, "Modelled flows against counts")] if picture else []),
        *([overlay.body] if overlay else []),
        *map(table, tables[above:]),
        f'<script id="data" type="application/json">{embedded}</script><script>{script}</script>',
    ]
    write_page(path, title, body, _STYLE + (overlay.style if overlay else ""), force=force)
