"""`LogitModel`: a trip model whose route choice is a plain logit over learned costs. It trains without torch."""

from dataclasses import dataclass
from typing import Any

from trajsim._support import Options, option
from trajsim.data import Trips
from trajsim.models.logit import LogitRouteChoice
from trajsim.models.logit_fitting import fit_logit
from trajsim.models.options import FitOptions
from trajsim.models.trip_model import TripModel
from trajsim.network import Zones


@dataclass(frozen=True, kw_only=True)
class LogitConfig(Options):
    """The settings of `LogitModel`."""

    cost_rounds: int = option(36, "Rounds of learning each turn's cost.", low=0, flag=False)


class LogitModel(TripModel):
    """Routes by a `LogitRouteChoice`. Its settings are those of `LogitConfig`."""

    kind = "logit"
    config_type = LogitConfig
    route_choice_type = LogitRouteChoice

    def learn_route_choice(
        self, trips: Trips, zones: Zones, options: FitOptions
    ) -> tuple[LogitRouteChoice, dict[str, Any]]:
        """Fit the logit. The parameters and the result are those of `TripModel.learn_route_choice`."""
        learned = fit_logit(LogitRouteChoice(trips.network), trips, self.config.cost_rounds, options)
        return learned, {"scale_s": learned.scale_s}
