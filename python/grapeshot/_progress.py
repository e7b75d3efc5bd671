"""The progress of a long call, in a terminal or a notebook."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Listener = Callable[[float], object]

_DELAY_S = 0.5
_WIDTH = 30


class _Bar:
    """One line on standard error. A call that is done soon shows none."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._line = ""

    def __call__(self, share: float) -> None:
        elapsed = time.monotonic() - self._started
        if elapsed < _DELAY_S:
            return
        left = f"  {elapsed * (1 - share) / share:,.0f} s left" if share > 0 else ""
        self._show(f"[{'#' * int(share * _WIDTH):{_WIDTH}}] {share:4.0%}{left}")

    def clear(self) -> None:
        if self._line:
            self._show("", end="\r")

    def _show(self, line: str, end: str = "") -> None:
        if line != self._line:
            print(f"\r{line:{len(self._line)}}", end=end, file=sys.stderr, flush=True)
            self._line = line


def _is_watched() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def listener(progress: bool | Listener | None) -> Iterator[Listener | None]:
    """What the keyword ``progress`` asks to be told the share that is done."""
    if callable(progress):
        yield progress
    elif progress is not None and not isinstance(progress, bool):
        raise TypeError(f"`progress` must be True, False or a function, not {type(progress).__name__}")
    elif progress or (progress is None and _is_watched()):
        bar = _Bar()
        try:
            yield bar
        finally:
            bar.clear()
    else:
        yield None
