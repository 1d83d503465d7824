"""The options of scoring a model."""

from dataclasses import dataclass

from trajsim._support import option
from trajsim.models.options import DrawOptions


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(DrawOptions):
    """What a model draws to be scored, and which studies are run."""

    utility: bool = option(True, "Train next-road predictors on the trips.", flag="--utility/--no-utility")
