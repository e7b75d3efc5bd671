"""The examples, the manual and the docstrings are true."""

import doctest
import inspect
import re
from pathlib import Path

import grapeshot as gs

ROOT = Path(__file__).parents[2]


def test_calibrating_the_drag(script):
    drag, miss = re.search(
        r"R = (\S+) .* by (\S+)", script((ROOT / "python/examples/calibrate.py").read_text())
    ).groups()
    # With its own drag of 7.5e-5 the cannon reaches 6,903 ft.
    assert 7.5e-5 < float(drag) < 9e-5 and abs(float(miss)) < 0.1


def test_a_run_over_dask(script):
    assert "lorenz: 50,000 replicas" in script((ROOT / "python/examples/cluster.py").read_text())


def test_the_manual(script):
    page = (ROOT / "docs/python.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(blocks) >= 4
    assert "cannon: 2,000 replicas" in script("\n".join(blocks))
    assert [keyword for keyword in gs.RunOptions.__annotations__ if f"`{keyword}`" not in page] == []


def test_the_readme(script):
    (block,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert abs(float(script(block.replace("100_000", "2_000")).split()[0]) - 7262.6) < 60


def test_docstrings():
    for module in [gs, inspect.getmodule(gs.Model)]:
        found = doctest.testmod(module)
        assert found.attempted > 0 and found.failed == 0
    for name in gs.__all__:
        members = [member for key, member in vars(getattr(gs, name)).items() if not key.startswith("_")]
        assert all(item.__doc__ for item in [getattr(gs, name), *filter(inspect.isfunction, members)]), name
