"""Transport modes: ours, and the labels that people give theirs."""

import re

MODES = WALK, BIKE, DRIVE = "walk", "bike", "drive"
MODE_CLASSES = {WALK: "pedestrian", BIKE: "bicycle"}  # any other mode is of the network's own class
# A label with one of these words is of that class. Any other is of a motor vehicle on a road.
LABELLED_CLASSES = {
    "pedestrian": "walk walking run foot pedestrian",
    "bicycle": "bike biking bicycle cycle cycling ebike",
    "rail": "train rail",
    "subway": "subway metro",
    "tram": "tram",
    "ship": "boat ferry ship",
    "aircraft": "airplane plane flight",
}


def class_of_label(label: str) -> str | None:
    """Give the SUMO class that a mode's `label` means, or None for a motor vehicle on a road."""
    words = set(re.findall("[a-z]+", label.lower()))
    if "motor" not in words:
        for vclass, names in LABELLED_CLASSES.items():
            if words.intersection(names.split()):
                return vclass
    return None
