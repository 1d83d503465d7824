"""Give each episode of sumo-rl new trips from the morning peak. It needs `pip install sumo-rl`.

    trajsim demo
    python examples/sumo_rl_episodes.py trajsim-demo/calibrated.trajsim out/episodes

The signals act at random here. Put your agent's actions in their place.
"""

import os
import sys
from pathlib import Path

import trajsim
from trajsim import sumo_programs

# sumo-rl and traci read these as they are imported.
os.environ.update(sumo_programs.environment())
os.environ["LIBSUMO_AS_TRACI"] = "1"  # so that no port is opened

from sumo_rl import SumoEnvironment

from trajsim_sumo import DemandInjector

model = trajsim.load(sys.argv[1])
folder = Path(sys.argv[2])

# sumo-rl takes over every signal. It fails on those of a railway, and makes SUMO hang on actuated ones.
model.network.save(folder / "whole.net.xml")
changes = ["--keep-edges.by-vclass", "passenger", "--tls.rebuild", "--tls.default-type", "static"]
sumo_programs.run("netconvert", "-s", folder / "whole.net.xml", *changes, "-o", folder / "network.net.xml")
model = trajsim.adapt(model, trajsim.read_network(folder / "network.net.xml"), cut_out=False)
(folder / "empty.rou.xml").write_text("<routes/>")  # sumo-rl insists on a route file

environment = SumoEnvironment(
    str(folder / "network.net.xml"), str(folder / "empty.rou.xml"), num_seconds=300, sumo_warnings=False
)
injector = None
for episode in range(3):
    environment.reset()
    if injector is None:
        injector = DemandInjector(environment.sumo, model, zero_at="08:00").attach()
    injector.reset(seed=episode, connection=environment.sumo)
    reward = 0.0
    is_done = False
    while not is_done:
        actions = {signal: environment.action_spaces(signal).sample() for signal in environment.ts_ids}
        _, rewards, done, _ = environment.step(actions)
        reward += sum(rewards.values())
        is_done = done["__all__"]
    print(f"episode {episode}: {injector.counts['inserted']} vehicles, reward {reward:.1f}")
environment.close()
