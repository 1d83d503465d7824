"""`Report`: what every step says of its work."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # `--help` uses this module, and does without NumPy
    from trajsim._support.arrays import Bools


@dataclass(frozen=True)
class Balance:
    """A step's account of one unit, such as rows or trips. What came in came out, or was left out for a cause."""

    came_in: float
    came_out: float
    left_out: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not math.isclose(self.came_in, self.came_out + sum(self.left_out.values())):
            raise AssertionError(f"the books do not balance: {self}")


class Report(dict[str, Any]):
    """A step's figures by name, as `--json` prints them, with a `Balance` for each unit that passed through it.

    Args:
        figures: Plain numbers, text, lists and dicts, by name.
        **balances: The account of each unit, by the unit's name. They are kept in `balances`.
    """

    def __init__(self, figures: Mapping[str, Any] | None = None, /, **balances: Balance) -> None:
        super().__init__(figures or {})
        self.balances = balances

    def adding(self, figures: Mapping[str, Any]) -> "Report":
        """This report with more `figures`. If those are a report too, its balances come along."""
        return Report({**self, **figures}, **self.balances | getattr(figures, "balances", {}))


def nonzero(counts: Mapping[str, float]) -> dict[str, int]:
    """Counts by cause, without the causes that did not occur."""
    return {cause: int(count) for cause, count in counts.items() if count}


def listed(counts: Mapping[str, float]) -> str:
    """Counts by cause, for a message."""
    return ", ".join(f"{count:,} {cause}" for cause, count in nonzero(counts).items()) or "there are no rows"


def sift(faults: Mapping[str, "Bools"]) -> tuple["Bools", dict[str, int]]:
    """Leave rows out by cause. A row with several faults counts under the first.

    Args:
        faults: For each cause, whether each row has it. There must be a cause.

    Returns:
        Whether each row is kept, and how many rows each cause left out, for the causes that occur.
    """
    kept: Any = True
    left_out = {}
    for cause, faulty in faults.items():
        left_out[cause] = (kept & faulty).sum()
        kept &= ~faulty
    return kept, nonzero(left_out)
