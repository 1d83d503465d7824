from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from trajsim.privacy import flow_fitting


@pytest.fixture(autouse=True)
def quick_fit(monkeypatch):
    monkeypatch.setattr(flow_fitting, "_TRIPS_PER_ROUND", 1500)
    monkeypatch.setattr(flow_fitting, "_ROUNDS", 40)


@pytest.fixture(scope="session")
def owned(all_driven):
    """Simulated trips of 1,500 people."""
    people = pa.array([f"person-{row % 1500}" for row in np.random.default_rng(0).permutation(len(all_driven))])
    return replace(all_driven, extras={"person_id": people})
