"""TS-TrajGen's settings."""

from dataclasses import dataclass

from trajsim._support import Options, option


@dataclass(frozen=True, kw_only=True)
class TSTrajGenConfig(Options):
    """The defaults suit a small town and a metropolis alike: batches and schedules follow the data's size."""

    width: int = option(32, "The width of the LSTM, and of h's hidden layer.", low=16, high=512, flag=False)
    epochs: float = option(1.1, "Passes over up to about 90,000 trips, unless it stops early.", above=0, high=1000)
    learning_rate: float = option(0.007, "The step size of pre-training.", above=0, high=1, flag=False)
    validation_share: float = option(
        0.1, "The share of the trips, up to 5,000, that decide when to stop.", above=0, high=0.5, flag=False
    )
    cost_rounds: int = option(36, "Rounds of learning each turn's cost.", low=0, flag=False)
    adversarial_rounds: int = option(8, "Rounds against the discriminator, unless it stops early.", low=0)
    rollouts: int = option(8, "Completions that value each choice in those rounds.", low=1, flag=False)
    regions: int | None = option(None, "By default there is one for every 300 roads.", low=1, high=2000, flag=False)
    cost_to_go: bool = option(True, "For ablation: whether h sees each turn's regret.", flag=False)
    attention: bool = option(True, "For ablation: whether g attends to the path so far.", flag=False)
    gat: bool = option(True, "For ablation: whether h sees the roads ahead through a GAT.", flag=False)
