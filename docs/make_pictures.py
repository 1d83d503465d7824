"""Draw the manual's pictures from the files of `trajsim demo`, whose folder is the argument. It needs chromium."""

import shutil
import sys
import tempfile
from pathlib import Path

import libsumo
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import sync_playwright

import trajsim
from trajsim import maps, sumo_programs
from trajsim_sumo import DemandInjector

demo = Path(sys.argv[1]).resolve()
pictures = Path(__file__).with_name("pictures")
pictures.mkdir(exist_ok=True)
net = demo / "network.net.xml.gz"
town = trajsim.load(demo / "calibrated.trajsim")
shutil.copy(demo / "map.png", pictures / "demand.png")

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
        viewport={"width": 900, "height": 1500}
    )
    for name, source in (("validation", "validation.html"), ("scheme", "before-and-after.html")):
        page.goto((demo / source).as_uri())
        page.evaluate("select((bands[0] ?? dots.find(each => !each.is_at_its_end)).road); zoom(1.1); redraw()")
        page.wait_for_timeout(500)
        top, bottom = (page.locator(each).bounding_box() for each in ("#frame", "#legend"))
        page.screenshot(path=pictures / f"{name}.png", clip=top | {"height": bottom["y"] + bottom["height"] - top["y"]})
    page.locator(".junction").first.screenshot(path=pictures / "junction.png")


def side_by_side(name: str, label: str, tables: dict[str, trajsim.Trips], per: list[float]) -> None:
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    first = next(iter(tables.values()))
    extent = maps.busy_extent(first.network, first.flows())
    panels = figure.subplots(1, 2)
    for axes, (title, trips), each in zip(panels, tables.items(), per, strict=True):
        maps.draw_streets(axes, trips.network, extent, title)
        lines = maps.draw_flows(axes, trips.network, trips.flows() / each, first.flows().max() / per[0])
    figure.colorbar(lines, ax=list(panels), shrink=0.7, label=label)
    figure.savefig(pictures / f"{name}.png", dpi=90)


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    sumo_programs.run(
        "netconvert", "-s", net, "--keep-edges.in-boundary", "800,600,1900,1700", "-o", folder / "cut.net.xml"
    )
    models = {"The whole town": town, "The district": trajsim.adapt(town, trajsim.read_network(folder / "cut.net.xml"))}
    side_by_side(
        "district",
        "vehicles an hour",
        {title: each.generate(begin="08:00", end="09:00") for title, each in models.items()},
        [1, 1],
    )
    real = trajsim.read_trips(demo / "matched.parquet", town.network)
    trajsim.release(real, folder / "partner", epsilon=2, period="2024-05-06..2024-05-08", ledger=folder / "ledger")
    released = trajsim.load(folder / "partner" / "model.trajsim").generate(len(real))
    side_by_side(
        "release",
        "% of trips that pass",
        {"The owner's trips": real, "The partner's trips": released},
        [len(real) / 100] * 2,
    )

libsumo.start(["sumo", "-n", str(net), "--no-step-log", "--no-warnings"])
injector = DemandInjector(libsumo, town, zero_at="08:00", end="09:00").attach()
driving = []
for minute in range(60):
    if minute == 15:
        injector.add_surge(150, duration_s=600)
    if minute == 40:
        injector.set_scale(0.5)
    libsumo.simulationStep(60 * (minute + 1))
    driving.append(libsumo.vehicle.getIDCount())
libsumo.close()
figure = Figure(figsize=(7, 2.8), layout="constrained")
axes = figure.subplots()
axes.plot(range(1, 61), driving)
for minute, label in ((15, " add_surge(150, ...)"), (40, " set_scale(0.5)")):
    axes.axvline(minute, color="0.6", linewidth=0.8)
    axes.text(minute, 3, label)
axes.set(xlabel="minutes after 08:00", ylabel="vehicles driving", ylim=(0, None))
figure.savefig(pictures / "live.png", dpi=90)

for path in pictures.glob("*.png"):
    Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
