"""CSGAN's settings."""

from dataclasses import dataclass
from typing import Literal

from trajsim.errors import TrajsimError

Cluster = Literal["S", "M", "E"]


@dataclass(frozen=True)
class CSGANConfig:
    """`k=1, output="plain"` is SeqGAN. `conditional=False, output="plain"` is the paper's CSGAN."""

    cluster: Cluster = "M"  # by speed; by speed, distance and visits; or by mode labels
    k: int | None = None  # modalities; by default the elbow method chooses
    conditional: bool = True  # the generator is told the modality, so that users can ask for a mix
    output: Literal["moves", "plain"] = "moves"  # stay, return or go somewhere near; or one softmax over all cells
    epochs: int = 40  # of pre-training, unless it stops early
    adversarial_rounds: int = 6
    rollouts: int = 4

    def __post_init__(self) -> None:
        for name, valid, wanted in (
            ("cluster", self.cluster in ("S", "M", "E"), "S, M or E"),
            ("k", self.k is None or 1 <= self.k <= 30, "from 1 to 30"),
            ("output", self.output in ("moves", "plain"), "moves or plain"),
            ("epochs", self.epochs >= 1, "1 or more"),
            ("adversarial_rounds", self.adversarial_rounds >= 0, "0 or more"),
            ("rollouts", self.rollouts >= 1, "1 or more"),
        ):
            if not valid:
                raise TrajsimError(f"{name} is {getattr(self, name)}; make it {wanted}.")
