from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import trajsim


@dataclass(frozen=True, kw_only=True)
class LengthOptions(trajsim.Options):
    length_unit: Literal["m", "km"] = trajsim.option("m", "The unit of the lengths.")
    header: bool = True
    scale: float = 1.0  # `trajsim export` has a flag of this name already


class LengthExporter(trajsim.Exporter):
    options_type = LengthOptions

    def __init__(self, export):
        super().__init__(export)
        self.file = export.open("lengths.txt")
        if export.options.header:
            self.file.write(b"length\n")

    def write(self, trips):
        options = self.export.options
        lengths = trips.distance_m * options.scale / (1000 if options.length_unit == "km" else 1)
        self.file.write("".join(f"{length}\n" for length in lengths).encode())

    def finish(self):
        pass
