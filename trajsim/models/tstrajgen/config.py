"""TS-TrajGen's settings."""

from dataclasses import dataclass

from trajsim.errors import TrajsimError


@dataclass(frozen=True)
class TSTrajGenConfig:
    """The defaults suit a small town and a metropolis alike: batches and schedules follow the data's size."""

    width: int = 32  # of the LSTM, and of h's hidden layer
    epochs: float = 2.0  # passes over the trips while g and h train together; early stopping may end it sooner
    learning_rate: float = 0.01
    validation_share: float = 0.1  # of the trips, up to 5,000
    cost_rounds: int = 60
    adversarial_rounds: int = 8
    rollouts: int = 8
    regions: int | None = None  # by default one for every 300 roads
    cost_to_go: bool = True  # these three are switches for ablation
    attention: bool = True
    gat: bool = True

    def __post_init__(self) -> None:
        for name, valid, wanted in (
            ("width", 16 <= self.width <= 512, "from 16 to 512"),
            ("epochs", 0 < self.epochs <= 1000, "above 0"),
            ("learning_rate", 0 < self.learning_rate <= 1, "between 0 and 1"),
            ("validation_share", 0 < self.validation_share <= 0.5, "above 0 and at most 0.5"),
            ("cost_rounds", self.cost_rounds >= 0, "0 or more"),
            ("adversarial_rounds", self.adversarial_rounds >= 0, "0 or more"),
            ("rollouts", self.rollouts >= 1, "1 or more"),
            ("regions", self.regions is None or 1 <= self.regions <= 2000, "from 1 to 2000"),
        ):
            if not valid:
                raise TrajsimError(f"{name} is {getattr(self, name)}; make it {wanted}.")
