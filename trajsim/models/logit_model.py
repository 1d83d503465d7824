"""`LogitModel`: a trip model whose route choice is a plain logit over learned costs. It trains without torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trajsim._support import Options, option, stage
from trajsim.data import Trips
from trajsim.models.costs import learn_costs
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.options import FitOptions
from trajsim.models.trip_model import TripModel
from trajsim.network import Zones
from trajsim.routing import energy_score

_SCALES_S = (1.0, 2.0, 3.0, 5.0, 8.0, 13.0, 20.0)
_TRIPS_FOR_SCALE = 4000


@dataclass(frozen=True, kw_only=True)
class LogitConfig(Options):
    """The settings of `LogitModel`."""

    cost_rounds: int = option(60, "Rounds of learning each turn's cost.", low=0, flag=False)


class LogitModel(TripModel):
    """Routes by a `LogitRouteChoice`. Its settings are those of `LogitConfig`."""

    kind = "logit"
    config_type = LogitConfig
    route_choice_type = LogitRouteChoice

    def learn_route_choice(
        self, trips: Trips, zones: Zones, options: FitOptions
    ) -> tuple[LogitRouteChoice, dict[str, Any]]:
        """Learn the costs, and then take the scale under which routes are most like the real ones."""
        rng = np.random.default_rng(options.seed)
        real = trips.paths.without_loops()
        plain = LogitRouteChoice(trips.network)
        with stage("Learning the costs of roads", self.config.cost_rounds) as advance:
            learned = plain.with_costs(
                learn_costs(plain.hierarchy, plain.costs, real, self.config.cost_rounds, rng, advance)
            )
        rows = rng.choice(len(trips), _TRIPS_FOR_SCALE)
        sample = real.take(rows)
        keys = rng.integers(2**63, size=(2, len(rows)))
        energies = {}
        for scale_s in _SCALES_S:
            learned.scale_s = scale_s
            first, second = (
                learned.routes(sample.origins, sample.destinations, trips.period[rows], key) for key in keys
            )
            energies[scale_s] = energy_score(sample, first, second, trips.network.length_m)
        learned.scale_s = min(energies, key=energies.__getitem__)
        return learned, {"scale_s": learned.scale_s}
