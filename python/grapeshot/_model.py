"""A model, and the studies that run it."""

import numbers
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any, Self, TypeVar, Unpack

from numpy.typing import ArrayLike

from . import _data, _executor, _native, _progress
from ._errors import DeviceError, ModelError, ReplicasFailed, ResultWarning
from ._options import (
    FolderOptions,
    Keywords,
    Options,
    Path,
    RunOptions,
    SweepOptions,
    Texts,
    in_keywords,
    keywords,
    path,
)
from ._results import Outline, Replay, Report, Result, Sensitivity, Sweep, Verification

R = TypeVar("R", bound=Report)


class Model:
    """One replica of a dynamic system, ready to run.

    Its text and its data files are read once, here. It never changes: threads may share it, and a pickled model
    carries its files along. The device and the compiled shaders are kept from call to call.

    Args:
        model: The path of a ``.shot`` file or, if there is no such file, the name of a built-in model. A ``.xml`` or
            ``.sbml`` file is imported as SBML, and each call then needs a time, as in ``with_="time 0 to 100"``.

    Raises:
        ModelError: If there is no such model, or it is wrong.
    """

    def __init__(self, model: Path) -> None:
        self._source = _native.Source.load(path("model", model))

    @classmethod
    def from_text(cls, source: str, name: Path = "model.shot") -> Self:
        """The model with this text. Messages call it ``name``, and its data files are looked for beside that.

        If ``name`` ends in ``.xml`` or ``.sbml``, the text is SBML.

        Raises:
            ModelError: If it is wrong.
        """
        if not isinstance(source, str):
            raise TypeError(f"`source` must be a string, not {type(source).__name__}")
        model = cls.__new__(cls)
        model._source = _native.Source.parse(path("name", name), source)
        return model

    @property
    def name(self) -> str:
        """The name of the model's file, without its folder and extension."""
        return os.path.splitext(os.path.basename(self._source.file_name))[0]

    @property
    def text(self) -> str:
        """The text of the model's file or, if that is SBML, its translation."""
        return self._source.text

    def run(
        self, *, executor: Executor | None = None, shards: int | None = None, **options: Unpack[RunOptions]
    ) -> Result:
        """Runs the ensemble, and computes all the statistics that the model asks for.

        >>> Model("cannon").run(n=1000, set={"v0": 950}).outputs["impact"].n
        1000

        Args:
            executor: Runs the replicas on its workers, such as those of ``dask_client.get_executor()``. The result
                equals that of a single run.
            shards: How many tasks the executor gets. By default 64, or fewer if the run is small.
            options: ``n``, ``seed``, ``set``, ``inputs``, ``samples`` and the others of `RunOptions`.

        Raises:
            ModelError: If a change to the model or a data file is wrong.
            ReplicasFailed: If replicas fail. It carries the result.
            DeviceError: If the machine fails.
            KeyboardInterrupt: On Ctrl-C. Its ``result`` describes the replicas that had finished, or is ``None``.
        """
        asked = self._keywords("run", RunOptions, options)
        if executor is None and shards is None:
            return self._call(Result, asked, options)
        with _progress.listener(options.get("progress")) as listener, _speaking_python():
            outcome = _executor.run(self._source, asked, *_checked(executor, shards, options), listener)
        if outcome[0] is not None and (out := options.get("out")) is not None:
            outcome[0].save(path("out", out))
        return _delivered(Result, outcome, stacklevel=3)

    def sweep(self, vary: Mapping[str, ArrayLike] | Texts, **options: Unpack[SweepOptions]) -> Sweep:
        """Runs ``n`` replicas at each point of a grid of params, with the same random numbers at each.

        >>> len(Model("cannon").sweep({"v0": [850, 900, 950], "g": "30..34:2"}, n=100))
        6

        Args:
            vary: For each param its values, or ``"FIRST..LAST:COUNT"``. The last param changes fastest.
            options: Those of `SweepOptions`. It raises what `run` does.
        """
        return self._call(Sweep, self._keywords("sweep", SweepOptions, options, vary=vary), options)

    def sensitivity(self, **options: Unpack[FolderOptions]) -> Sensitivity:
        """The first-order and total Sobol indices of each output, with standard errors.

        Args:
            options: Those of `FolderOptions`; ``n`` is the base sample. It raises what `run` does.
        """
        return self._call(Sensitivity, self._keywords("sensitivity", FolderOptions, options), options)

    def verify(self, **options: Unpack[Options]) -> Verification:
        """Compares a run with the CPU reference and with a finer step, and checks its noise.

        A disagreement raises nothing, and makes the result false: ``assert model.verify()``.

        Args:
            options: Those of `Options`. It raises what `run` does.
        """
        return self._call(Verification, self._keywords("verify", Options, options), options)

    def replay(self, replica: int, **options: Unpack[FolderOptions]) -> Replay:
        """Runs one replica on the CPU reference, and gives its inputs, events and trajectory.

        That the replica fails raises nothing: see `Replay.failure`.

        Args:
            replica: Its number, from 0.
            options: Those of `FolderOptions`, as the run had them.
        """
        return self._call(Replay, self._keywords("replay", FolderOptions, options, replica=replica), options)

    def check(self, **options: Unpack[Options]) -> Outline:
        """Describes the model under these `Options`. No replica runs."""
        return self._call(Outline, self._keywords("check", Options, options), options)

    def wgsl(self, **options: Unpack[Options]) -> str:
        """The compute shader that a run with these `Options` starts with."""
        with _speaking_python():
            return self._source.wgsl(self._keywords("check", Options, options))

    def bench(self, **options: Unpack[Options]) -> dict[str, Any]:
        """Times whole runs with these `Options`, and gives ``first_ms``, ``warm_ms``, ``checks_ms`` and ``steps_per_s``."""
        return self._call(Report, self._keywords("bench", Options, options), options).to_dict()["runs"][0]

    def __repr__(self) -> str:
        return f"<grapeshot.Model {self.name}>"

    def _keywords(self, command: str, allowed: type, options: Mapping[str, Any], **required: object) -> Keywords:
        return _data.keywords(self._source, command, allowed, options, **required)

    def _call(self, kind: type[R], asked: Keywords, options: Mapping[str, Any]) -> R:
        with _progress.listener(options.get("progress")) as listener:
            outcome = self._source.call(asked, listener)
        return _delivered(kind, outcome, stacklevel=4)


def merge(files: Iterable[Path], *, allow_failures: bool = False, out: Path | None = None) -> Result:
    """Combines the files that ``run(shard=..., save=...)`` wrote, in any order, into the result of their study.

    Raises:
        ValueError: If the files overlap, are damaged, or are of different studies.
        ReplicasFailed: As for `Model.run`.
    """
    if isinstance(files, str | os.PathLike) or not isinstance(files, Iterable):
        raise TypeError(f"`files` must be a list of paths, not {type(files).__name__}")
    asked = keywords("merge", FolderOptions, {"allow_failures": allow_failures, "out": out})
    if not (paths := [path("files", file) for file in files]):
        raise ValueError("`files` is empty")
    return _delivered(Result, _native.merge_files(paths, asked.allow_failures, asked.out), stacklevel=3)


def devices() -> list[dict[str, Any]]:
    """The machine's GPU adapters, the most promising first, as ``grapeshot devices --json`` lists them."""
    return _native.devices()


def models() -> dict[str, str]:
    """The name of each built-in model, and what it is about."""
    return dict(_native.models())


def _checked(executor: object, shards: Any, options: Mapping[str, Any]) -> tuple[Executor, int | None]:
    if not isinstance(executor, Executor):
        hint = "; give it `client.get_executor()`" if hasattr(executor, "get_executor") else ""
        raise TypeError(f"`executor` must be a concurrent.futures.Executor, not {type(executor).__name__}{hint}")
    if isinstance(shards, bool) or not isinstance(shards, numbers.Integral | None):
        raise TypeError(f"`shards` must be a whole number, not {type(shards).__name__}")
    if shards is not None and int(shards) < 1:
        raise ValueError("`shards` must be at least 1")
    refused = [f"`{keyword}`" for keyword in ["shard", "save", "target_se"] if options.get(keyword) is not None]
    refused += ["a file for `samples`"] * isinstance(options.get("samples"), str | os.PathLike)
    if refused:
        raise ValueError(f"{refused[0]} is for a run in one process, and cannot go with `executor`")
    return executor, None if shards is None else int(shards)


@contextmanager
def _speaking_python() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _respell(error)
        raise


def _respell(error: BaseException) -> None:
    """A wrong model keeps the command line's message. Other errors name keywords in place of its options."""
    if isinstance(error, ValueError | ReplicasFailed | DeviceError) and not isinstance(error, ModelError):
        error.args = tuple(in_keywords(part) if isinstance(part, str) else part for part in error.args)


def _delivered(kind: type[R], outcome: "_native._Outcome", stacklevel: int) -> R:
    native, samples, records, error = outcome
    found = None if native is None else kind(native)
    if isinstance(found, Result):
        found.samples, found.records = samples or {}, records
    doubts = [] if found is None else [in_keywords(warning) for warning in found._data.get("warnings", [])]
    if error is not None:
        _respell(error)
        vars(error)["result"] = found
        for doubt in doubts:
            error.add_note(doubt)
        raise error
    for doubt in doubts:
        warnings.warn(doubt, ResultWarning, stacklevel=stacklevel)
    assert found is not None
    return found
