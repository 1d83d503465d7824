"""`TSTrajGen`: a trip model whose route choice is TS-TrajGen's generator."""

from typing import Any

from trajsim.data import Trips
from trajsim.models.options import FitOptions
from trajsim.models.trip_model import TripModel
from trajsim.models.ts_trajgen.config import TSTrajGenConfig
from trajsim.models.ts_trajgen.route_choice import TSTrajGenRouteChoice
from trajsim.network import Zones


class TSTrajGen(TripModel):
    """Routes on roads, by TS-TrajGen. Its settings are those of `TSTrajGenConfig`."""

    kind = "ts-trajgen"
    config_type = TSTrajGenConfig
    fit_options = (*TripModel.fit_options, "device", "journal")
    route_choice_type = TSTrajGenRouteChoice

    def learn_route_choice(
        self, trips: Trips, zones: Zones, options: FitOptions
    ) -> tuple[TSTrajGenRouteChoice, dict[str, Any]]:
        """Train the generators. The parameters and the result are those of `TripModel.learn_route_choice`."""
        from trajsim.models.torch_tools import training  # these load torch, which drawing does without
        from trajsim.models.ts_trajgen.fitting import fit_route_choice

        with training():
            return fit_route_choice(trips, zones, self.config, options)
