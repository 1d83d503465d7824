"""A signal controller of your own, with realistic traffic that keeps arriving.

    trajsim demo
    python examples/signal_control.py trajsim-demo/berlin.trajsim

The three lines that trajsim adds to an ordinary libsumo (or traci) loop are marked.
"""

import sys
import tempfile
from pathlib import Path

import libsumo as traci

import trajsim
from trajsim_sumo import DemandInjector  # 1

model = trajsim.load(sys.argv[1])  # 2


def mean_queue(net: Path, *, adaptive: bool) -> float:
    """Run 07:30 to 08:00, and give the mean number of vehicles halted at signals."""
    traci.start(["sumo", "-n", str(net), "--begin", "27000", "--no-step-log", "--no-warnings"])
    DemandInjector(traci, model, scale=2, seed=1).attach()  # 3
    lanes = {signal: traci.trafficlight.getControlledLanes(signal) for signal in traci.trafficlight.getIDList()}
    halted = 0
    for _ in range(1800):
        traci.simulationStep()
        for signal, approaches in lanes.items():
            halted += sum(map(traci.lane.getLastStepHaltingNumber, set(approaches)))
            state = traci.trafficlight.getRedYellowGreenState(signal)
            green = {lane for lane, light in zip(approaches, state, strict=False) if light in "Gg"}
            idle = green and "y" not in state and not any(map(traci.lane.getLastStepVehicleNumber, green))
            if adaptive and idle and traci.trafficlight.getSpentDuration(signal) >= 5:
                traci.trafficlight.setPhaseDuration(signal, 0)  # end a green that nobody is using
    traci.close()
    return halted / 1800


with tempfile.TemporaryDirectory() as folder:
    model.network.save(net := Path(folder) / "city.net.xml")
    for name, adaptive in (("the network's own signals", False), ("ending idle greens", True)):
        print(f"{name}: {mean_queue(net, adaptive=adaptive):.2f} vehicles halted on average")
