"""Pages of real trips are marked, and show nothing that fewer than three people share. The people are made up."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import trajsim
from commuters import with_people
from studies import written
from support import NOON_MS, along
from trajsim.evaluation import pictures
from trajsim.evaluation.discretion import MARK

SHARED, OWN, DETOUR = along("a0 b0 c0 d0"), along("b5 b4 b3 b2 b1 b0 c0"), along("b5 b4 c4 c3 c2 c1 c0")


def trips_with(town, own):
    """Ten people on one street, and one who drives a route of their `own` twenty times."""
    routes = [SHARED] * 10 + [own] * 20
    trips = trajsim.Trips.from_routes(town, routes, depart_ms=NOON_MS + 115_000 * (7 * np.arange(30) % 30))
    return with_people(trips, np.minimum(np.arange(30), 10))


def page_of(result, path):
    trajsim.write_report(result, path)
    page = path.read_text(encoding="utf-8")
    data = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])
    values = np.array([values for layer in data["layers"] for _, values in layer["fields"]], ndmin=2)
    text = re.sub(r"(?s)<script.*?</script>", "", page)
    return text, {edge for edge, is_used in zip(data["ids"], values.any(axis=0), strict=False) if is_used}, data


@pytest.mark.parametrize("provenance", ["real", "like-real", "synthetic"])
def test_a_comparison_shows_one_persons_route_only_if_it_is_nobodys(town, tmp_path, provenance):
    before, after = (replace(trips_with(town, each), provenance=provenance) for each in (OWN, DETOUR))
    comparison = trajsim.compare(before, after, simulate=False, junctions=["b0", "b4"])
    assert comparison.report["roads_that_gain"][0]["change"] == 20
    text, used, data = page_of(comparison, tmp_path / "page.html")
    is_hidden = provenance != "synthetic"
    assert (MARK in text) is is_hidden
    assert used == ({*SHARED} if is_hidden else {*SHARED, *OWN, *DETOUR})
    assert any(edge in text for edge in {*OWN, *DETOUR} - {*SHARED}) is not is_hidden
    assert any(data["layers"][0]["fields"][0][1]) is not is_hidden  # the one who leaves b0-c0 shows in no change


def test_a_validation_and_counts_leave_out_one_persons_roads(town, tmp_path):
    real = trips_with(town, OWN)
    counts = written(tmp_path / "c.csv", "edge,begin,end,count", [(SHARED[0], "12:00", "13:00", 10)])
    text, used, _ = page_of(trajsim.validate(real, counts, junctions=["b0", "b4"], seeds=1), tmp_path / "page.html")
    assert MARK in text
    assert used == {*SHARED}
    assert not any(edge in text for edge in {*OWN} - {*SHARED})

    trajsim.export(real[:11].sorted(), "flows", tmp_path / "out")
    text, _, data = page_of(trajsim.read_counts(tmp_path / "out/flows.csv", town), tmp_path / "counts.html")
    assert MARK in text
    assert {site["edges"][0][0] for site in data["overlay"]["sites"]} == {*SHARED}


def test_pictures_bear_the_mark_and_no_bar_of_one_person(town, model, tmp_path, monkeypatch):
    real = trips_with(town, OWN)
    bars = pictures.distributions(real, model.generate(50)).axes[1].patches[0].get_data().values
    assert bars.sum() == pytest.approx(100 / 3)
    marks = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: marks.append(figure.get_supxlabel()))
    trajsim.write_report(trajsim.evaluate(model, real, utility=False), tmp_path / "page.html")
    assert marks == [MARK, MARK, ""]
    trajsim.maps.draw_routes(axes := Figure().subplots(), real)
    assert [each.get_text() for each in axes.texts] == [MARK]


def test_three_people_who_divert_onto_one_road_do_not_show_where_each_came_from(town, tmp_path):
    sides = [
        trajsim.Trips.from_routes(town, [along(f"{start} c2 {way} e4") for start in ("b2", "c1", "d2")])
        for way in ("b2 b3 b4 c4 d4", "c3 c4 d4")
    ]
    comparison = trajsim.compare(*(with_people(each, range(3)) for each in sides), simulate=False)
    assert len(comparison.report["diverted"]["where"]) == 3
    assert "leave their old route" not in page_of(comparison, tmp_path / "page.html")[0]
