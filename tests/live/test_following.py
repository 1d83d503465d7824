"""Live demand follows counts: the right amount, in the right half of town, at the right time, and no faulty ones."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import trajsim
import trajsim_sumo
from support import NOON_MS, adding_up, along
from trajsim import TrajsimError, clock
from trajsim.data import Counts, Site, geh
from trajsim.loading.fleet_mix import FleetMix
from trajsim_sumo import DemandInjector
from trajsim_sumo.command import _SHOW
from trajsim_sumo.options import InjectorOptions
from trajsim_sumo.supply import Supply

pytestmark = pytest.mark.usefixtures("sumo_in_this_process")

HOUR, EVERY = 3600, 300
MIDNIGHT_MS = NOON_MS - 12 * 1000 * HOUR
WEST, EAST = along("a0 a1 a2 a3"), along("g0 g1 g2 g3")


@pytest.fixture(scope="module")
def usual(town):
    """Two streams of 720 vehicles an hour, all day."""
    depart_ms = MIDNIGHT_MS + np.arange(0, 24 * HOUR * 1000, 2500)
    trips = trajsim.Trips.from_routes(town, [WEST, EAST])[np.arange(len(depart_ms)) % 2]
    return replace(trips, depart_ms=depart_ms, trip_id=pa.array(map(str, range(len(depart_ms)))))


def counts_of(network, edges, begin_s, count):
    """The same intervals at each of some edges. `count` has a row for each."""
    sites = [Site("", ((int(road), -1),)) for road in network.index_of(edges)]
    site, begin_s = np.repeat(np.arange(len(edges)), len(begin_s)), np.tile(begin_s, len(edges))
    return Counts(
        network, sites, site, begin_s, begin_s + EVERY, np.ravel(count) * 1.0, np.full(len(site), ""), site < 0
    )


def supplied(source, counts, begin_s, end_s, **drawing):
    """The departures of an injector that has all the counts beforehand, without a SUMO."""
    mix = FleetMix(InjectorOptions(), {}, {})
    supply = Supply(source, trajsim.DrawOptions(**drawing), mix, begin_s, 0, endless=False)
    supply.observe(counts, begin_s)
    departures = []
    for now_s in range(begin_s, end_s, 30):
        if now_s >= supply.update_s:
            supply.update(now_s)
        departures += supply.before(now_s + 30)
    assert len({each.vehicle_id for each in departures}) == len(departures)
    return departures, supply.follower.report


def per_hour(departures, route, begin_s, end_s):
    return sum(each.route == route and begin_s <= each.time_s < end_s for each in departures) * HOUR / (end_s - begin_s)


def noisy(*means, intervals=12):
    return np.random.default_rng(0).permuted(np.add.outer(means, np.arange(intervals) % 7 - 3), axis=1)


def test_each_stream_follows_its_counts_once_they_have_ended_and_then_drifts_back(town, usual):
    counts = counts_of(town, ["a1-a2", "g1-g2"], 7 * HOUR + EVERY * np.arange(12), noisy(20, 72))
    departures, report = supplied(usual, counts, 7 * HOUR, 11 * HOUR)
    flows = {
        hours: [per_hour(departures, route, *(HOUR * np.array(hours))) for route in (WEST, EAST)]
        for hours in ((7, 7.08), (7.5, 8.2), (9.4, 10), (10, 11))
    }
    assert flows[7, 7.08] == pytest.approx([720, 720], rel=0.02)
    assert flows[7.5, 8.2] == pytest.approx([240, 864], rel=0.08)
    assert flows[9.4, 10] == pytest.approx([720, 720], rel=0.03)
    assert flows[10, 11] == [720, 720]
    assert (report["counts_used"], report["updates"], report["counts_left_out"]) == (24, 12, {})


@pytest.mark.parametrize(
    ("faulty", "cause"),
    [
        ([0] * 12, "of a dead detector"),
        ([255] * 12, "a code for a fault"),
        ([400] * 12, "of a stuck detector"),
        ([57] * 12, "of a stuck detector"),
        ([58, 61, 59, 62, 57, 60, 63, 58, 900, 61, 59, 62], "a lone spike"),
    ],
)
def test_a_faulty_detector_does_no_harm(town, usual, faulty, cause):
    counts = counts_of(town, ["a1-a2", "g1-g2"], 7 * HOUR + EVERY * np.arange(12), [noisy(60)[0], faulty])
    departures, report = supplied(usual, counts, 7 * HOUR, 8 * HOUR)
    assert cause in report["counts_left_out"]
    for begin_s in 7 * HOUR + 900 * np.arange(4):
        assert per_hour(departures, EAST, begin_s, begin_s + 900) == pytest.approx(720, rel=0.08)


def test_a_real_surge_is_followed(town, usual):
    counts = counts_of(town, ["a1-a2"], 7 * HOUR + EVERY * np.arange(12), noisy(240))
    departures, _ = supplied(usual, counts, 7 * HOUR, 8 * HOUR)
    assert per_hour(departures, WEST, 7.5 * HOUR, 8 * HOUR) == pytest.approx(2880, rel=0.1)


def test_an_hour_that_is_four_times_as_busy_everywhere_is_no_spike(town, usual):
    counts = counts_of(town, ["a0-a1", "a1-a2", "g1-g2"], np.array([7 * HOUR]), [[2870], [2890], [2860]])
    departures, report = supplied(usual, replace(counts, end_s=counts.begin_s + HOUR), 8 * HOUR, 9 * HOUR)
    assert report["counts_used"] == 3
    assert per_hour(departures, EAST, 8.3 * HOUR, 9 * HOUR) == pytest.approx(2880, rel=0.15)


def test_vehicles_that_are_on_their_way_are_allowed_for(town, usual):
    """The site lies ten minutes down the road, so 120 usual vehicles will still pass it after the first news."""
    slow = replace(usual, exit_s=np.tile(np.float32([590, 610, 620]), len(usual)))
    counts = counts_of(town, ["a1-a2"], 7 * HOUR + EVERY * np.arange(3), [[39, 41, 40]])
    departures, _ = supplied(slow, counts, int(6.5 * HOUR), 8 * HOUR)
    assert per_hour(departures, WEST, 7 * HOUR + EVERY, 7.25 * HOUR) < 480  # under the counted rate, to make up
    assert per_hour(departures, WEST, 7.5 * HOUR, 7.6 * HOUR) > 480


def today_of(model, scale):
    """An hour in which the west has a third of its trips and the east a fifth more."""
    trips = model.generate(begin="07:00", end="08:00", scale=1.2 * scale, seed=9)
    x = model.network.centre_xy[trips.first_edge, 0]
    return trips[(x > np.median(x)) | (np.arange(len(trips)) % 18 < 5)]


def test_half_a_town_is_quieter_on_counted_roads_and_on_others(town, logit_model):
    scale = 8000 / logit_model.stream(begin="07:00", end="08:00").requested
    today = today_of(logit_model, scale)
    late = today[today.depart_ms % (1000 * HOUR) >= 500 * HOUR].flows() * 2.0
    sites, others = (
        np.flatnonzero(late > 50)[::3],
        np.setdiff1d(np.flatnonzero(late > 50), np.flatnonzero(late > 50)[::3]),
    )
    blank = counts_of(
        town, town.edge_ids.take(sites).to_pylist(), 7 * HOUR + EVERY * np.arange(12), np.zeros((len(sites), 12))
    )
    shares = {}
    for name, counts in (("usual", blank[:0]), ("following", replace(blank, count=blank.vehicles_of(today)))):
        departures, _ = supplied(logit_model, counts, 7 * HOUR, 8 * HOUR, scale=scale)
        roads = town.index_of(edge for each in departures if each.time_s >= 7.5 * HOUR for edge in each.route)
        is_good = geh(2.0 * np.bincount(roads, minlength=len(town)), late) < 5
        shares[name] = is_good[sites].mean(), is_good[others].mean()
    assert min(shares["following"]) > 0.9
    assert max(shares["usual"]) < 0.7


@pytest.mark.parametrize(("today", "error"), [(1, 0.04), (1 / 3, 0.15)])
def test_counts_of_the_usual_day_or_of_a_quiet_one_give_its_total(town, logit_model, today, error):
    """Most counts are of a few vehicles, where a square root or a zero that is left out would bend the total."""
    scale = 1500 / logit_model.stream(begin="07:00", end="08:00").requested
    hours = {"begin": "06:30", "end": "08:30"}
    sites = logit_model.generate(5000, **hours).flows().argsort()[::-1][:120:3]
    edges = town.edge_ids.take(sites).to_pylist()
    blank = counts_of(town, edges, 7 * HOUR + EVERY * np.arange(18), np.zeros((len(sites), 18)))
    real = logit_model.generate(scale=today * scale, seed=4, **hours)
    departures, report = supplied(
        logit_model, replace(blank, count=blank.vehicles_of(real)), int(6.5 * HOUR), int(8.5 * HOUR), scale=scale
    )
    late = np.sum(clock.to_local(real.depart_ms, real.timezone) % clock.DAY_MS >= 7500 * HOUR)
    assert sum(each.time_s >= 7.5 * HOUR for each in departures) == pytest.approx(late, rel=error)
    assert report["counts_left_out"].get("of a dead detector", 0) < 0.01 * len(blank)


def test_an_outage_that_writes_zeros_nearly_everywhere_is_no_quiet_day(town, usual):
    edges = ["g1-g2", "a0-a1", "a1-a2", "a2-a3", "g0-g1"]
    counts = counts_of(town, edges, 7 * HOUR + EVERY * np.arange(12), [noisy(60)[0], *np.zeros((4, 12))])
    _, report = supplied(usual, counts, int(6.5 * HOUR), 8 * HOUR)
    assert report["over_usual"] == pytest.approx(1, abs=0.05)


def lines_of(minutes, count, date=""):
    times = [[clock.format_time(1000 * (7 * HOUR + 60 * each + later)) for later in (0, EVERY)] for each in minutes]
    return "".join(f"a1-a2,{date} {begin},{date} {end},{count + at % 3}\n" for at, (begin, end) in enumerate(times))


def test_a_growing_file_is_read_as_it_grows_and_never_in_mid_line(start, usual, tmp_path):
    (path := tmp_path / "counts.csv").write_text("edge,begin,end,count\n")
    sumo = start()
    injector = DemandInjector(sumo, usual).attach()
    injector.follow(path)
    text = lines_of(range(0, 20, 5), 20, "2025-03-04")
    generated = []
    for written in (0, text.index("\n") - 1, len(text) // 2, len(text)):
        path.write_text("edge,begin,end,count\n" + text[:written])
        for _ in range(10):
            sumo.simulationStep(sumo.simulation.getTime() + 40)
        generated.append(injector.counts["generated"])
        assert injector.following["counts_used"] == text[:written].count("\n")
    assert np.diff(generated)[0] == pytest.approx(160, abs=2)
    assert np.diff(generated)[-1] < 110
    path.write_text("edge,begin,end,count\nnonsense\n")
    sumo.simulationStep(sumo.simulation.getTime() + 40)
    sumo.simulationStep()
    assert adding_up(injector.counts)["teleported"] == 0


def test_observing_survives_a_saved_state_and_obeys_the_scale(start, town, usual, tmp_path):
    sumo = start()
    injector = DemandInjector(sumo, usual).attach()
    sumo.simulationStep(7.0 * HOUR + EVERY)
    both = ["a1-a2", "g1-g2"]
    report = injector.observe(counts_of(town, both, np.array([5 * HOUR, 7 * HOUR]), [[60, 30], [60, 31]]))
    assert (report["counts_used"], report["counts_left_out"]) == (2, {"too late": 2})
    assert report["over_usual"] == pytest.approx(0.52, abs=0.06)
    sumo.simulationStep(7.0 * HOUR + 400)
    sumo.simulation.saveState(str(tmp_path / "state.xml"))
    runs = []
    for _ in range(2):
        sumo.simulationStep(7.0 * HOUR + 600)
        runs.append((injector.counts["generated"], sorted(sumo.vehicle.getLoadedIDList())[-1]))
        sumo.simulation.loadState(str(tmp_path / "state.xml"))
    assert runs[0] == runs[1]
    before = injector.counts["generated"]
    injector.set_scale(2)
    sumo.simulationStep(7.0 * HOUR + 700)
    assert injector.counts["generated"] - before == pytest.approx(2 * 61, rel=0.15)
    assert injector.stop_adding() > 20_000
    injector.observe(counts_of(town, both, np.array([7 * HOUR + EVERY]), [[90], [91]]))
    assert injector.next_departure_s == np.inf


def test_the_command_follows_the_day_that_it_is_told_to(cli, logit_model, tmp_path):
    logit_model.save(model := tmp_path / "m.trajsim")
    sample = logit_model.generate(20_000, begin="07:00", end="07:30")
    busiest = sample.flows().argmax()
    count = round(sample.flows()[busiest] / len(sample) * 100)  # of 600 trips, in 5 minutes
    days = {"2024-05-06": count, "2024-05-07": 2 * count, "2024-05-08": count}
    text = "".join(lines_of(range(0, 30, 5), each, date) for date, each in days.items())
    edge = logit_model.network.tables.edge_ids[busiest]
    (path := tmp_path / "counts.csv").write_text("edge,begin,end,count\n" + text.replace("a1-a2", edge))
    command = ["simulate", model, "-n", 600, "--begin", "07:00", "--end", "07:30", "--follow", path]
    result = adding_up(cli(*command, "--date", "2024-05-07"))
    assert result["generated"] > 700
    assert result["following"]["counts_used"] == 6
    said = _SHOW(result)
    assert "Columns: edge=edge, begin=begin, end=end, count=count.\nIt has 5-minute counts within 07:00-07:30." in said
    assert "averaged" not in said


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "holds no counts"),
        ("a1-a2,07:00,07:05,9", "no line break"),
        ("a1-a2,03:00,03:05,9\n", "from 03:00 to 03:05, and the trips from 07:00 to 07:06.*1 too late"),
        ("a1-a2,07:01,07:06,9\n", "used once its interval has ended"),
    ],
)
def test_a_run_that_no_count_has_steered_is_refused(usual, tmp_path, rows, cause):
    (path := tmp_path / "counts.csv").write_text("edge,begin,end,count\n" + rows)
    with pytest.raises(TrajsimError, match=cause):
        trajsim_sumo.simulate(usual[10_080:10_225], follow=path)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a1-a2,17:00,17:05,9\n", "from 17:00 to 17:05, and the trips from 07:00 to 07:06"),
        ("a1-a2,00:00,24:00,9000\n", "1 of over an hour"),
        ("nowhere,07:00,07:05,9\n", "such as 'nowhere'"),
    ],
)
def test_a_file_that_began_empty_is_refused_as_soon_as_it_shows_to_be_of_no_use(start, usual, tmp_path, rows, cause):
    (path := tmp_path / "counts.csv").write_text("edge,begin,end,count\n")
    injector = DemandInjector(start(), usual[10_080:10_225])
    injector.follow(path)
    path.write_text("edge,begin,end,count\n" + rows)
    with pytest.raises(TrajsimError, match=cause):
        injector.step()


def test_rows_that_were_read_after_a_state_was_saved_are_used_again_once_it_is_loaded(start, usual, tmp_path):
    (path := tmp_path / "counts.csv").write_text("edge,begin,end,count\n")
    sumo = start()
    injector = DemandInjector(sumo, usual).attach()
    injector.follow(path)
    sumo.simulationStep(7.0 * HOUR + 250)
    sumo.simulation.saveState(str(tmp_path / "state.xml"))
    path.write_text("edge,begin,end,count\n" + lines_of([0], 20))
    for _ in range(3):
        for second in (290, 330, 370):
            sumo.simulationStep(7.0 * HOUR + second)
        assert injector.following["counts_used"] == 1
        sumo.simulation.loadState(str(tmp_path / "state.xml"))


def test_what_cannot_be_followed_is_refused(start, usual, berlin, tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text("edge,begin,end,count\n" + lines_of([0], 9, "2024-05-06") + lines_of([0], 9, "2024-05-07"))
    sumo = start()
    with pytest.raises(TrajsimError, match="mean of several days"):
        DemandInjector(sumo, usual).observe(trajsim.read_counts(path, usual.network))
    with pytest.raises(TrajsimError, match=r"missing\.csv"):
        DemandInjector(sumo, usual).follow(tmp_path / "missing.csv")
    with pytest.raises(TrajsimError, match="another network"):
        DemandInjector(sumo, usual).observe(counts_of(berlin, berlin.tables.edge_ids[:1], np.array([0]), [[1]]))
    tours = replace(usual, extras={"person_id": usual.trip_id, "parked_s": pa.nulls(len(usual), pa.float64())})
    with pytest.raises(TrajsimError, match="can't follow counts"):
        DemandInjector(sumo, tours[10_000:10_200]).follow(path)
    with pytest.raises(TrajsimError, match="name one with `follow`"):
        trajsim_sumo.simulate(usual, sites=path)
