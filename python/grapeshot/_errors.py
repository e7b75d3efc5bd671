"""What a call raises or warns of."""

from typing import Any


class ModelError(ValueError):
    """The model, a change to it or a data file is wrong. The message shows where, and what to do."""


class ReplicasFailed(RuntimeError):
    """Replicas failed. ``allow_failures=True`` makes this a warning, unless none survives.

    Attributes:
        result: What the call would have returned. It describes the survivors, and counts the others.
    """

    result: Any = None


class DeviceError(RuntimeError):
    """The machine failed: there is no such device, or it was lost.

    Attributes:
        result: The replicas that had finished, or ``None``.
    """

    result: Any = None


class ResultWarning(UserWarning):
    """Something to know before trusting a result, such as a step that is too coarse."""
