"""Under a cap on memory a run finishes or is refused. It never takes the interpreter with it."""

import subprocess
import sys

import pytest

CAPPED = """
import os, resource, sys, warnings
import numpy as np, ordfit as of

warnings.simplefilter("ignore")
data = {"g": np.arange(4000) % 2000, "y": np.arange(4000) % 3}
options = {"prior_only": True, "seed": 1, "chains": 2, "warmup": 20, "target_accept": 0.6}
of.bayes("y ~ 1 + (1 | g)", data, draws=10, **options)
used = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
resource.setrlimit(resource.RLIMIT_AS, (used + 12 * 10**8,) * 2)
for draws in (10_000, 100):
    try:
        print(len(of.bayes("y ~ 1 + (1 | g)", data, draws=draws, **options).draws()))
    except of.OrdfitError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The cap is set as on Linux.")
def test_a_run_past_the_memory_is_refused_and_a_smaller_one_follows():
    done = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    refusal, count = done.stdout.splitlines()
    assert "GB of memory" in refusal
    assert count == "200"
