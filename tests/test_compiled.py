"""Kernels follow the constants that they use."""

import os
import subprocess
import sys

KERNEL = """
from constants import STEP
from midialign.compiled import kernel

@kernel
def step():
    return STEP

print(step())
"""


def test_a_constant_of_another_module_renews_the_cache(tmp_path):
    (tmp_path / "stepping.py").write_text(KERNEL)
    for step in ("1", "22"):
        (tmp_path / "constants.py").write_text(f"STEP = {step}")
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        printed = subprocess.check_output(
            [sys.executable, tmp_path / "stepping.py"], text=True, env=environment
        )
        assert printed.strip() == step
    assert len(list(tmp_path.rglob("*.nbi"))) == 2
