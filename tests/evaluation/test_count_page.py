"""The page of counts that were read."""

import math

import numpy as np
import pytest

import trajsim
from studies import opened_in_a_browser
from trajsim._support import Report
from trajsim.data import Counts, Site

HOSTILE = "</script><img src=x onerror=alert(1)>"


def town_counts(town):
    """Both sides of a street by the quarter of an hour, three turns by class, and a daily total."""

    def link(*edges):
        return (*town.index_of(edges).tolist(), -1)[:2]

    beside = tuple(town.centre_xy[link("b3-c3")[0]] + [20, -40])
    sites = [
        Site(HOSTILE, (link("b3-c3"),), "High Street", position=beside, direction="EB"),
        Site("west", (link("c3-b3"),), "High Street", direction="WB"),
        *(Site(f"turn {onto}", (link("d2-d3", onto),)) for onto in ("d3-c3", "d3-d4", "d3-e3")),
        Site("daily", (link("c1-c2"), link("c2-c1"))),
        Site("never counted", (link("a0-b0"),)),
    ]
    rows = [
        (site, at / 4, at / 4 + 0.25, 10 + 90 * math.exp(-(((at / 4 - 8 - 9 * site - 3 * off) / 3) ** 2)), "", off)
        for site in (0, 1)
        for off in (0, 1)
        for at in range(96)
    ]
    rows += [
        (site, hour, hour + 1, count + hour, vclass, 0)
        for site in (2, 3, 4)
        for hour in (7, 8, 16, 17)
        for vclass, count in (("passenger", 200), ("truck", 20))
    ]
    rows += [(5, 0, 24, 12_000, "", 0), (4, 22, 30, 300, "passenger", 0)]
    site, begin, end, count, vclass, is_off = (np.array(each) for each in zip(*rows, strict=True))
    report = {
        "understood": [f"The column {HOSTILE} has the sites."],
        "screened": [{"site": HOSTILE, "why": "stuck"}],
        "not_on_the_network": [f"mars {number}" for number in range(250)],
        "left_out": {},
        "snapped": [{"position": name, "edge": "b3-c3", "metres": far} for name, far in (("near", 3), ("far", 40))],
    }
    seconds = (3600 * np.stack([begin, end])).astype(np.int64)
    return Counts(
        town, sites, site, *seconds, count, vclass.astype(object), is_off > 0, Report(report),
        speed_kmh=np.where(site == 0, 55 - count / 4, np.nan), days=np.where(site < 2, 5, 1),
        spread=np.where(site < 2, count / 6, np.nan),
    )  # fmt: skip


def test_the_page_shows_each_site_where_it_lies_with_its_direction_and_its_day(town, tmp_path):
    counts = town_counts(town)
    trajsim.write_report(counts, tmp_path / "c.html")
    with opened_in_a_browser(tmp_path / "c.html") as page:
        text = page.inner_text("body")
        assert f"The column {HOSTILE} has the sites." in text
        assert "not on the network (the first 200 of 250)" in text
        assert "Rows that were left out" not in text
        assert text.index("far\t") < text.index("near\t")
        assert page.locator("#plots figure").count() == 6

        arrows = [np.array(each) for each in page.evaluate("sites.map((site) => arrowPoints(site.arrows[0]))")]
        ways = [np.rint((each[-1] - each[-2]) / np.linalg.norm(each[-1] - each[-2])).tolist() for each in arrows]
        assert ways[:5] == [[1, 0], [-1, 0], [-1, 0], [0, -1], [1, 0]]  # the screen's y runs south
        for site, arrow in zip(counts.sites, arrows, strict=False):
            x, y = (0.7 * arrow[-1] + 0.3 * arrow[-2]).tolist()
            page.locator("#map").click(position={"x": x, "y": y})
            assert page.inner_text("#details b").startswith(site.name)
            assert page.locator("#details canvas").count() == 1

        page.evaluate(
            "() => { CanvasRenderingContext2D.prototype.fillText = (text) => (window.said ??= []).push(text) }"
        )
        page.fill("#filter", "daily")
        assert page.locator("#plots figure").count() == 1
        assert "12,000 vehicles a day" in page.evaluate("said")
        assert "vehicles an hour" not in page.evaluate("said")
        page.fill("#filter", "west")
        assert {"vehicles an hour", "500"} < set(page.evaluate("said"))  # 100 a quarter, and a sixth for the spread
        page.click("#plots figure")
        assert page.evaluate("[view.x, view.y]") == pytest.approx(town.centre_xy[counts.sites[1].roads[0]], abs=5)


def test_many_sites_are_plotted_a_page_at_a_time(town, tmp_path):
    sites = [Site(f"s{number}", ((number % len(town), -1),)) for number in range(100)]
    ones = np.ones(100, np.int64)
    counts = Counts(town, sites, np.arange(100), 0 * ones, 3600 * ones, 1.0 * ones, np.full(100, "", object), ones < 0)
    trajsim.write_report(counts, tmp_path / "c.html")
    with opened_in_a_browser(tmp_path / "c.html") as page:
        assert page.locator("#plots canvas").count() == 48
        page.click("#later")
        page.click("#later")
        assert page.inner_text("#range").startswith("Sites 97 to 100 of 100.")
        assert page.is_disabled("#later")
