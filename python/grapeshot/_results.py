"""What the methods of a model return."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar, overload

import numpy as np

from . import _frames, _native
from ._arrays import Floats, Samples
from ._options import Path, in_keywords, path
from ._statistics import (
    Accuracy,
    Check,
    Density,
    Event,
    Failure,
    Holding,
    HypothesisTest,
    JointDensity,
    Output,
    Regression,
    SobolIndex,
    Story,
    Timing,
    Trace,
    Trajectory,
)

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")


class _Key(Generic[T]):
    """An attribute that is the JSON key of the same name, converted when it is first read."""

    def __init__(self, convert: Callable[[Any], T] = lambda value: value) -> None:
        self._convert = convert

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, report: None, owner: type) -> Self: ...
    @overload
    def __get__(self, report: "Report", owner: type) -> T: ...
    def __get__(self, report: "Report | None", owner: type) -> Self | T:
        if report is None:
            return self
        return vars(report).setdefault(self._name, self._convert(report._data[self._name]))


def _by_name(convert: Callable[[Any], T]) -> Callable[[dict[str, Any]], dict[str, T]]:
    return lambda entries: {name: convert(entry) for name, entry in entries.items()}


def _each(convert: Callable[[Any], T]) -> Callable[[list[Any]], list[T]]:
    return lambda items: [convert(item) for item in items]


def _density(data: dict[str, Any]) -> Density | JointDensity:
    return JointDensity._of(data) if "y" in data else Density._of(data)


def _floats(values: list[float]) -> Floats:
    return np.array(values, np.float64)


@dataclass
class _Pickled:
    """What is left of the extension's report in another process."""

    json_text: str
    tables: str

    def json(self) -> str:
        return self.json_text

    def text(self) -> str:
        return self.tables

    def html(self) -> None:
        return None

    def save(self, folder: str) -> None:
        raise ValueError(
            "a result that was pickled keeps its numbers, but not its plots: save it before, or give `out`"
        )


class Report:
    """What any command found. It prints as the command line's tables, and a notebook adds its plots."""

    def __init__(self, native: _native.Report) -> None:
        self._native: Any = native
        self._data = native.data()

    def to_dict(self) -> dict[str, Any]:
        """The JSON of ``--json``, in which ``None`` stands for what is undefined."""
        return json.loads(self.to_json())

    def to_json(self) -> str:
        """The same as text."""
        return self._native.json()

    def save(self, folder: Path) -> None:
        """Writes the files of ``--out``: ``result.json`` and any CSV tables, plots and ``report.html``."""
        try:
            self._native.save(path("folder", folder))
        except ValueError as error:
            raise ValueError(in_keywords(str(error).replace("`--out`", "`folder`"))) from None

    def __repr__(self) -> str:
        return self._native.text().rstrip()

    def _repr_html_(self) -> str | None:
        return self._native.html()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_native": _Pickled(self._native.json(), self._native.text())}


class Result(Report):
    """The statistics of an ensemble. Each attribute but ``samples`` and ``records`` is the JSON key of its name.

    Attributes:
        params: The value of each param at the start. Elements are named as in ``k[0]``.
        replicas: The replicas described, with those that ``stopped`` and those that ``failed``.
        partial: Whether the run ended before all that were ``requested``.
        failures: By cause, the most frequent first.
        method: The method that most replicas used, in ``steps`` steps altogether.
        kinetics: How the reactions were simulated, if the model has any.
        warnings: What to know before trusting the numbers.
        correlation: Pearson's coefficient for each pair of different outputs.
        densities: Under its own name, or else its output's, or as ``"x,y"``.
        samples: After ``samples=True``, an array with a value for each replica under ``"replica"``, ``"status"``
            (0 done, 1 stopped, 2 failed) and the name of each input and output. Otherwise it is empty.
        records: After ``records=True``, for each ``record`` an array under ``"replica"``, the time's name and each
            field. ``pandas.DataFrame`` takes one as it is.
    """

    model: _Key[str] = _Key()
    params: _Key[dict[str, float]] = _Key()
    seed: _Key[int] = _Key()
    replicas: _Key[int] = _Key()
    requested: _Key[int] = _Key()
    partial: _Key[bool] = _Key()
    stopped: _Key[int] = _Key()
    failed: _Key[int] = _Key()
    failures = _Key(_each(Failure._of))
    backend: _Key[Literal["gpu", "cpu"]] = _Key()
    device: _Key[str] = _Key()
    precision: _Key[Literal["f32", "f64"]] = _Key()
    method: _Key[str | None] = _Key()
    kinetics: _Key[Literal["exact", "leap", "langevin", "ode"] | None] = _Key()
    accuracy = _Key(Accuracy._of)
    steps: _Key[int] = _Key()
    timing = _Key(Timing._of)
    warnings: _Key[list[str]] = _Key()
    outputs = _Key(_by_name(Output._of))
    correlation: _Key[dict[str, dict[str, float]]] = _Key()
    traces = _Key(_by_name(Trace._of))
    densities = _Key(_by_name(_density))
    regressions = _Key(_by_name(Regression._of))
    tests = _Key(_each(HypothesisTest._of))

    def __init__(self, native: _native.Report) -> None:
        super().__init__(native)
        self.samples: Samples = {}
        self.records: dict[str, Samples] = {}

    def to_pandas(
        self, table: Literal["outputs", "traces", "densities", "correlation", "samples"] = "outputs"
    ) -> "pd.DataFrame":
        """One of the tables as a data frame, indexed by output, by trace and time, by output and x, or by replica."""
        tables = {
            "outputs": lambda: _frames.outputs(self.outputs),
            "traces": lambda: _frames.traces(self.traces),
            "densities": lambda: _frames.densities(self.densities),
            "correlation": lambda: _frames.correlation(self.correlation),
            "samples": lambda: _frames.samples(self.samples),
        }
        return _frames.choose(tables, table)


class Sweep(Report):
    """An ensemble at each point of a grid. It is also the sequence of its ``points``.

    Attributes:
        varied: The values of each varied param.
        partial: Whether the sweep ended early. Each point says how far it came.
    """

    varied = _Key(_by_name(_floats))
    partial: _Key[bool] = _Key()
    timing = _Key(Timing._of)
    warnings: _Key[list[str]] = _Key()

    @cached_property
    def points(self) -> list[Result]:
        """A result for each point, the last param changing fastest. Each output has its ``change`` from the first."""
        return [Result(point) for point in self._native.points()]

    def to_pandas(self) -> "pd.DataFrame":
        """The statistics of the outputs, indexed by the varied params and the output's name."""
        return _frames.sweep(self.varied, [point.outputs for point in self.points])

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, place: int) -> Result:
        return self.points[place]

    def __iter__(self) -> Iterator[Result]:
        return iter(self.points)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"points": self.points}


class Sensitivity(Report):
    """How much of each output's variance each factor causes.

    Attributes:
        indices: By output, and then by factor.
        base: The size of the base sample, which took ``replicas`` replicas.
    """

    indices = _Key(_by_name(_by_name(SobolIndex._of)))
    accuracy = _Key(Accuracy._of)
    base: _Key[int] = _Key()
    replicas: _Key[int] = _Key()
    failed: _Key[int] = _Key()
    partial: _Key[bool] = _Key()
    warnings: _Key[list[str]] = _Key()

    def to_pandas(self) -> "pd.DataFrame":
        """The indices, by output and factor."""
        return _frames.indices(self.indices)


class Verification(Report):
    """A run compared with the reference, with a finer step and with its own standard errors. It is true if ``ok``."""

    ok: _Key[bool] = _Key()
    checks = _Key(_each(Check._of))
    replicas: _Key[int] = _Key()
    failed: _Key[int] = _Key()
    warnings: _Key[list[str]] = _Key()

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each check."""
        return _frames.records(self.checks, Check).drop(columns="largest")

    def __bool__(self) -> bool:
        return self.ok


class Replay(Report):
    """One replica, told in full.

    Attributes:
        id: The ID whose rows it takes, if the model has ``data … by``.
        end: The time at which it ended: at the end of time, by ``stop``, or by a ``failure``.
        events: All ``event_count`` of them in order, or the first and the last if they are many.
        trajectory: The states over time, thinned if that is long.
        records: As in `Result.records`.
        stories: What each process did, in the order in which they began.
        holdings: Who held each resource when.
        told_until: The time at which those two break off, if they are too long to tell in full.
    """

    replica: _Key[int] = _Key()
    id: _Key[str | None] = _Key()
    seed: _Key[int] = _Key()
    inputs: _Key[dict[str, float]] = _Key()
    outputs: _Key[dict[str, float]] = _Key()
    end: _Key[float] = _Key()
    stopped: _Key[bool] = _Key()
    failure = _Key(lambda data: None if data is None else Failure._of(data))
    event_count: _Key[int] = _Key()
    events = _Key(_each(Event._of))
    trajectory = _Key(Trajectory._of)
    stories = _Key(_each(Story._of))
    holdings = _Key(_each(Holding._of))
    told_until: _Key[float | None] = _Key()
    records = _Key(_by_name(_by_name(np.array)))
    warnings: _Key[list[str]] = _Key()

    def to_pandas(self, table: Literal["trajectory", "events", "holdings"] = "trajectory") -> "pd.DataFrame":
        """The states by time, or a row for each event or for each holding."""
        tables = {
            "trajectory": lambda: _frames.trajectory(self.trajectory),
            "events": lambda: _frames.records(self.events, Event),
            "holdings": lambda: _frames.records(self.holdings, Holding),
        }
        return _frames.choose(tables, table)


class Outline(Report):
    """What a model holds. `to_dict` has its states, time, method and fits too.

    Attributes:
        traces: The number of times of each trace.
    """

    params: _Key[dict[str, float]] = _Key()
    inputs: _Key[list[str]] = _Key()
    outputs: _Key[list[str]] = _Key()
    traces: _Key[dict[str, int]] = _Key()
    warnings: _Key[list[str]] = _Key()
