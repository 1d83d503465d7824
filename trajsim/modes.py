"""Transport modes: ours, and the labels that people give theirs."""

MODES = WALK, BIKE, DRIVE = "walk", "bike", "drive"
MODE_CLASSES = {WALK: "pedestrian", BIKE: "bicycle"}  # any other mode is of the network's own class
# A label that holds one of these words is of that class. Any other is of a motor vehicle on a road.
LABELLED_CLASSES = {
    **dict.fromkeys(("walk", "run", "foot"), "pedestrian"),
    **dict.fromkeys(("motorbike", "motorcycl"), None),
    **dict.fromkeys(("bike", "cycl"), "bicycle"),
    **dict.fromkeys(("train", "rail"), "rail"),
    "subway": "subway",
    "metro": "subway",
    "tram": "tram",
    "boat": "ship",
    "ferry": "ship",
    "plane": "aircraft",
}


def class_of_label(label: str) -> str | None:
    """The SUMO class that a label means; None for a motor vehicle on a road."""
    return next((vclass for word, vclass in LABELLED_CLASSES.items() if word in label.lower()), None)
