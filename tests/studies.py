"""Counts, matrices and zones of the town, and a browser for the pages."""

import contextlib
import shutil

import numpy as np
import pytest

import trajsim
from trajsim import clock, sumo_programs


def written(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n", encoding="utf-8")
    return path


def passing(trips, begin_h, end_h):
    """For each road, the vehicles that are half way along it between two local hours. A plain version of the tally."""
    depart_s = np.repeat(clock.to_local(trips.depart_ms, trips.timezone) % clock.DAY_MS / 1000, trips.sizes)
    hour = (depart_s + (trips.enter_s + trips.exit_s) / 2) / 3600
    return np.bincount(trips.edges[(hour >= begin_h) & (hour < end_h)], minlength=len(trips.network))


def counts_file(path, network, flows, roads, times="08:00,09:00"):
    return written(
        path, "edge,begin,end,count", [(network.tables.edge_ids[road], times, flows[road]) for road in roads]
    )


def quarters_file(path, town):
    """A TAZ file of the town's four quarters, without its island and its bus lane."""
    zones = {}
    for edge in np.array(town.tables.edge_ids)[town.main_part]:
        zones.setdefault("SN"[edge[1] > "2"] + "WE"[edge[0] > "c"], []).append(edge)
    path.write_text(
        "<tazs>" + "".join(f'<taz id="{name}" edges="{" ".join(own)}"/>' for name, own in zones.items()) + "</tazs>"
    )
    return path


@contextlib.contextmanager
def opened_in_a_browser(path, **settings):
    """The page in chromium. It must ask for nothing else, and raise no error."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_context(
            **{"offline": True, "viewport": {"width": 1200, "height": 1600}} | settings
        ).new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
        page.goto(path.as_uri())
        yield page
        browser.close()
    assert faults == []


@contextlib.contextmanager
def opened_in_firefox(path, width):
    """The page in a frame of this `width`, as Firefox has no window that is as narrow as a phone."""
    marionette = pytest.importorskip("marionette_driver.marionette")  # it may lag behind a new Python
    if not (firefox := shutil.which("firefox") or shutil.which("firefox-esr")):
        pytest.skip("firefox is not installed")
    frame = path.with_name("frame.html")
    frame.write_text(f'<iframe src="{path.name}" width="{width}" height="600"></iframe>')
    browser = marionette.Marionette(
        app="fxdesktop", bin=firefox, headless=True, port=0, gecko_log=str(path.with_name("gecko.log"))
    )
    try:
        browser.start_session()
        browser.navigate(frame.as_uri())
        browser.switch_to_frame(0)
        yield browser
    finally:
        browser.cleanup()


def click_road(page, edge):
    """Click where an edge is drawn, and give what the page then says."""
    start, end, *_ = np.array(page.evaluate("edge => pointsOf(data.ids.indexOf(edge))", edge))
    x, y = start + 0.25 * (end - start)  # a mark may lie at its middle
    page.locator("#map").click(position={"x": x, "y": y})
    return page.inner_text("#details")


def line_network(folder, *edges):
    """A network of straight roads, each given as its id, two points and more attributes."""
    points = {point for _, *ends, _ in edges for point in ends}
    nodes = "".join(f'<node id="n{x}_{y}" x="{x}" y="{y}"/>' for x, y in points)
    lines = "".join(
        f'<edge id="{name}" from="n{a[0]}_{a[1]}" to="n{b[0]}_{b[1]}" {more}/>' for name, a, b, more in edges
    )
    (folder / "n.xml").write_text(f"<nodes>{nodes}</nodes>")
    (folder / "e.xml").write_text(f"<edges>{lines}</edges>")
    sumo_programs.run("netconvert", "-n", folder / "n.xml", "-e", folder / "e.xml", "-o", folder / "lines.net.xml")
    return trajsim.read_network(folder / "lines.net.xml")


def crossroads(folder, kind="traffic_light", *options):
    """Main Street runs from west to east, and <First> Road from south to north. `wc` leads to the centre."""
    folder.mkdir(exist_ok=True)
    arms = {"w": (-400, 0), "e": (400, 0), "s": (0, -400), "n": (0, 400)}
    nodes = "".join(f'<node id="{name}" x="{x}" y="{y}"/>' for name, (x, y) in arms.items())
    streets = dict.fromkeys("we", 'name="Main Street" priority="2"') | dict.fromkeys("sn", 'name="&lt;First&gt; Road"')
    edges = "".join(
        f'<edge id="{a}{b}" from="{a}" to="{b}" speed="13.9" {streets[arm]}/>'
        for arm in arms
        for a, b in (f"{arm}c", f"c{arm}")
    )
    (folder / "n.xml").write_text(f'<nodes>{nodes}<node id="c" x="0" y="0" type="{kind}"/></nodes>')
    (folder / "e.xml").write_text(f"<edges>{edges}</edges>")
    plain = "-n", "n.xml", "-e", "e.xml", "--no-turnarounds", "--output.street-names"
    sumo_programs.run("netconvert", *plain, *options, "-o", "x.net.xml", folder=folder)
    return trajsim.read_network(folder / "x.net.xml")


def turning(network, minutes=30, **flows):
    """Trips over `crossroads` from 08:00, at random times. `we=300` is 300 an hour from the west to the east."""
    ways = [way for way, flow in flows.items() for _ in range(flow * minutes // 60)]
    eight_ms = clock.day_number(clock.parse_date("2024-01-08")) * clock.DAY_MS + 8 * clock.HOUR_MS
    depart_ms = eight_ms + np.random.default_rng(len(ways)).integers(60_000 * minutes, size=len(ways))
    return trajsim.Trips.from_routes(network, [[f"{a}c", f"c{b}"] for a, b in ways], depart_ms=depart_ms).sorted()
