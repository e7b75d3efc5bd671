import json
import os
import signal
import subprocess
import sys
import textwrap

import pytest

import grapeshot as gs

os.environ.setdefault("XDG_RUNTIME_DIR", "/tmp")
# A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

DECAY = """
param k = 1, x0 = 1
input u = uniform(0.5, 1.5)
state x = x0
d/dt x = -k * u * x
time 0 to 1
method rk4 dt 0.05
output x, u
density x
trace x
"""


def finished(arguments, folder):
    return subprocess.run(arguments, cwd=folder, capture_output=True, text=True, timeout=120, check=False)


@pytest.fixture
def decay():
    """x(1) = x0 exp(-k u), whose mean is x0 (exp(-k/2) - exp(-3k/2)) / k."""
    return gs.Model.from_text(DECAY, "decay.shot")


@pytest.fixture
def gpu():
    if not gs.devices():
        assert not os.environ.get("GRAPESHOT_REQUIRE_GPU"), "there is no GPU adapter"
        pytest.skip("there is no GPU adapter")


@pytest.fixture
def script(tmp_path):
    """Runs Python in a process of its own, which must end in good time and cleanly, and gives what it prints."""

    def run(code):
        file = tmp_path / "script.py"
        file.write_text(textwrap.dedent(code))
        done = finished([sys.executable, file], tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def command(tmp_path):
    """Runs the `grapeshot` command that was installed with the package."""

    def run(*arguments):
        program = os.path.join(os.path.dirname(sys.executable), "grapeshot")
        done = finished([program, *arguments], tmp_path)
        done.json = lambda: json.loads(done.stdout)
        return done

    return run
