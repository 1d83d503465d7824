from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from trajsim.privacy import curator, noise

FEWER = {
    "flow_fitting._TRIPS_PER_ROUND": 1500, "flow_fitting._ROUNDS": 15, "synthesis._POOL": 6000, "tide._STEPS": 20,
    "synthesis._CHECK_TRIPS": 2000, "accuracy._TRIPS": 8000,
}  # fmt: skip


@pytest.fixture(autouse=True)
def quick_fit(monkeypatch):
    for name, value in FEWER.items():
        monkeypatch.setattr(f"trajsim.privacy.{name}", value)


@pytest.fixture
def seeded_noise(monkeypatch):
    rng = np.random.default_rng(0)

    def with_noise(ticks, sensitivity, rho):
        return ticks / noise.TICKS + rng.normal(0, noise.deviation(sensitivity, rho), len(ticks))

    monkeypatch.setattr(curator, "with_noise", with_noise)


@pytest.fixture(scope="session")
def owned(all_driven):
    """Simulated trips of 1,500 people."""
    people = pa.array([f"person-{row % 1500}" for row in np.random.default_rng(0).permutation(len(all_driven))])
    return replace(all_driven, extras={"person_id": people})
