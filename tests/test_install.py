"""A copy of the package that can't be written to. A file where a folder belongs stops even the superuser."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import trajsim

PROBE = """
import numpy as np
from trajsim.routing import paths

print(paths.Paths(np.array([0, 1, 2, 1, 3]), np.array([0, 5])).without_loops().nodes)
print(paths.__file__.startswith(__import__("os").getcwd()), len(paths._erase_loops._for_python.stats.cache_hits))
"""


@pytest.fixture
def run(tmp_path):
    shutil.copytree(Path(trajsim.__file__).parent, tmp_path / "trajsim", ignore=shutil.ignore_patterns("__pycache__"))
    for package in list(tmp_path.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    settings = {name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    options = {"cwd": tmp_path, "env": settings | {"HOME": str(tmp_path / "home")}, "capture_output": True}
    return lambda: subprocess.run([sys.executable, "-c", PROBE], text=True, **options)


def test_kernels_are_cached_in_the_home_folder(run):
    assert [run().stdout for _ in range(2)] == ["[0 1 3]\nTrue 0\n", "[0 1 3]\nTrue 1\n"]


def test_without_a_home_folder_they_still_run(run, tmp_path):
    (tmp_path / "home").touch()
    done = run()
    assert done.stdout == "[0 1 3]\nTrue 0\n"
    assert done.stderr.count("NUMBA_CACHE_DIR") == 1
