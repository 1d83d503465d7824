"""CSGAN's settings."""

from dataclasses import dataclass
from typing import Literal

from trajsim._support import Options, option

Cluster = Literal["S", "M", "E"]


@dataclass(frozen=True, kw_only=True)
class CSGANConfig(Options):
    """`k=1, output="plain"` is SeqGAN. `conditional=False, output="plain"` is the paper's CSGAN."""

    cluster: Cluster = option(
        "M", "Find modalities by speed (S); by speed, distance and visits (M); or by mode labels (E).", metavar="S|M|E"
    )
    k: int | None = option(None, "The number of modalities.  [default: by the elbow method]", low=1, high=30)
    conditional: bool = option(True, "Tell the generator the modality, so that users can ask for a mix.", flag=False)
    output: Literal["moves", "plain"] = option(
        "moves", "Choose a kind of move and then a place, or use one softmax over all cells.", flag=False
    )
    epochs: float = option(40, "Passes over the days, unless it stops early.", low=1)
    adversarial_rounds: int = option(6, "Rounds against the discriminator.", low=0)
    rollouts: int = option(4, "Completions that value each day in those rounds.", low=1, flag=False)
