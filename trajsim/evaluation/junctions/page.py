"""The junctions on a page: for each, a diagram of its turning flows and its table."""

from collections.abc import Iterator
from html import escape

import numpy as np
import pandas as pd

from trajsim._support import Floats
from trajsim.evaluation.junctions.measuring import WHOLE_APPROACH
from trajsim.evaluation.junctions.places import Places
from trajsim.evaluation.junctions.tables import JunctionTables
from trajsim.evaluation.junctions.text import KEY, junction_name, junction_table, route_tables
from trajsim.evaluation.map_page import Marker
from trajsim.evaluation.page import note, table

MARKER = "junction with a table below"
COLOUR = "#444444"
_APPROACHES = ("#0072b2", "#d55e00", "#009e73", "#b0399b", "#8c6d31", "#56b4e9")
# These are in the drawing's units. It is twice `_HALF` wide.
_HALF = 230
_RIM = 105  # at which the arrows begin and end
_LANE = 17
_WIDEST = 13
_LONGEST_NAME = 30  # letters


def junction_markers(tables: JunctionTables) -> list[Marker]:
    """Give a marker for each junction that some `tables` show."""
    places = tables.places
    at_the_end = places.junction_at[: len(places.networks[0])]
    return [
        Marker(
            int(np.argmax(at_the_end == number)), MARKER, [junction_name(places.junction(number))], is_at_its_end=True
        )
        for number in tables.shown
        if number in at_the_end
    ]


def junction_sections(tables: JunctionTables) -> Iterator[str]:
    """Yield the elements for the routes of some `tables`, and for the junctions that they show."""
    tables = tables.discreet()
    figures = tables.describe()
    yield from map(table, route_tables(figures))
    sides = {"Before": "_before", "After": "_after"} if tables.places.changes else {"Turning flows": ""}
    for number, junction in zip(tables.shown, figures["junctions"], strict=True):
        rows = tables.rows([number])
        rows = rows[rows.index.get_level_values(1) != WHOLE_APPROACH]
        diagrams = [
            f"<figure>{diagram(rows, f'flow_veh_h{side}', tables.places)}<figcaption>"
            f"{title}, in vehicles an hour, {tables.period}. North is up.</figcaption></figure>"
            for title, side in sides.items()
            if rows[f"flow_veh_h{side}"].any()
        ]
        between = "".join(diagrams) or "<p>No traffic is shown at this junction in that time.</p>"
        yield table(junction_table(junction, tables.period), f'<div class="diagrams">{between}</div>', kind="junction")
    if tables.shown:
        yield note(KEY)


def diagram(rows: pd.DataFrame, column: str, places: Places) -> str:
    """Draw the movements of one junction as SVG. Their `rows` have the flows in a `column`, on roads among `places`."""
    most = max(rows.filter(regex=r"^flow_veh_h(_before|_after)?$").max().max(), 1)
    kerb = -1 if places.networks[0].whole_tables.is_lefthand else 1
    entries, exits = (rows.index.get_level_values(level) for level in (0, 1))
    inward = {road: _unit(places.heading(road, is_leaving=False)) for road in entries.unique()}
    outward = {road: _unit(places.heading(road, is_leaving=True)) for road in exits.unique()}
    arms = {road: -along for road, along in inward.items()}
    arms |= {road: along for road, along in outward.items() if max(along @ each for each in arms.values()) < 0.95}
    parts = [
        f'<path d="M0,0 L{_xy((_RIM + 50) * along)}" stroke="#eee" stroke-width="124"/>' for along in arms.values()
    ]
    labels = [_arm_label(places.street(road) or places.road(road)["edge"], along) for road, along in arms.items()]
    # From the middle of the street to its kerb, arrows lie so that they don't cross those of their own arm.
    bend = np.array([kerb * _bend(inward[entry], outward[onto], kerb) for entry, onto in rows.index])
    lane = pd.Series(bend).groupby(entries).rank(method="first").to_numpy()
    exit_lane = pd.Series(bend).groupby(exits).rank(method="first").to_numpy()
    for (entry, onto), flow, start_at, end_at in zip(rows.index, rows[column], lane, exit_lane, strict=True):
        if not flow:
            continue
        colour = _APPROACHES[list(inward).index(entry) % len(_APPROACHES)]
        width = 1 + _WIDEST * flow / most
        along, away = inward[entry], outward[onto]
        start = -_RIM * along + kerb * _right(along) * _LANE * (start_at - 0.45)
        end = _RIM * away + kerb * _right(away) * _LANE * (end_at - 0.45)
        pull = max(0.42 * float(np.linalg.norm(end - start)), 35)
        barb = _right(away) * (width / 2 + 3)
        parts += [
            f'<path d="M{_xy(start)} C{_xy(start + pull * along)} {_xy(end - pull * away)} {_xy(end)}" fill="none" '
            f'stroke="{colour}" stroke-width="{width:.1f}" opacity=".75"/>',
            f'<path d="M{_xy(end + barb)} L{_xy(end + 12 * away)} L{_xy(end - barb)}" fill="{colour}"/>',
        ]
        labels.append(_text(f"{flow:,.0f}", start - 22 * along, along, f'fill="{colour}" font-weight="600"'))
    box = f"{-_HALF} {-_HALF + 30} {2 * _HALF} {2 * _HALF - 60}"
    return f'<svg viewBox="{box}" role="img" aria-label="Turning flows" font-size="14">{"".join(parts + labels)}</svg>'


def _unit(bearing: float) -> Floats:
    """Give the direction of a `bearing` in the drawing, whose second axis points south."""
    return np.array([np.sin(np.radians(bearing)), -np.cos(np.radians(bearing))])


def _right(along: Floats) -> Floats:
    return np.array([-along[1], along[0]])


def _bend(along: Floats, away: Floats, kerb: int) -> float:
    """Give the turn from `along` to `away`; right is positive. A U-turn bends away from the `kerb`."""
    bend = float(np.arctan2(_right(along) @ away, along @ away))
    return -kerb * np.pi if abs(bend) > 2.8 else bend


def _xy(point: Floats) -> str:
    return f"{point[0]:.0f},{point[1]:.0f}"


def _arm_label(name: str, along: Floats) -> str:
    name = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
    return _text(name, (_RIM + 62) * along, _right(along), 'fill="#222"')


def _text(text: str, at: Floats, along: Floats, style: str) -> str:
    """Give the element of a `text` in some `style` that is centred `at` a point, and runs `along` a line."""
    angle = (np.degrees(np.arctan2(along[1], along[0])) + 91) % 180 - 91
    place = f'transform="translate({_xy(at)}) rotate({angle:.0f})" text-anchor="middle" dy=".35em"'
    return f"<text {place} {style}>{escape(text)}</text>"
