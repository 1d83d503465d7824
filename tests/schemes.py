"""Edited, rebuilt and cut-out networks, made by netconvert as a user would."""

import numpy as np

import trajsim
from trajsim import sumo_programs


def converted(net_file, folder, *options, name="scheme", **files):
    """The network after netconvert's `options`. Each keyword holds the elements of a node, edge or connection file."""
    for kind, elements in files.items():
        (folder / f"{name}.{kind}.xml").write_text(f"<{kind}s>{elements}</{kind}s>")
        options += (f"--{kind}-files", folder / f"{name}.{kind}.xml")
    sumo_programs.run("netconvert", "-s", net_file, *options, "-o", folder / f"{name}.net.xml")
    return folder / f"{name}.net.xml"


def scheme(net_file, folder, *options, **keywords):
    return trajsim.read_network(converted(net_file, folder, *options, **keywords))


def flow_on(trips, *edges):
    return int(trips.flows()[trips.network.index_of(edges)].sum())


def r2(true, found):
    return 1 - np.sum((true - found) ** 2) / np.sum((true - np.mean(true)) ** 2)
