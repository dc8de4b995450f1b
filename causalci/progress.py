"""A progress bar on standard error that appears only once a run is long."""

import sys
import time
from typing import Any, Self

QUIET_SECONDS = 2.0


class Progress:
    def __init__(self, show: bool = True, unit: str = "tests") -> None:
        self._from = time.monotonic() + QUIET_SECONDS if show else float("inf")
        self._unit = unit
        self._bar: Any = None
        self.stage("", 0)

    def stage(self, label: str, total: float) -> None:
        self.close()
        self._label, self._total, self._done = label, int(total), 0

    def advance(self, steps: float = 1) -> None:
        """A stage whose total is 0 just counts."""
        steps = min(int(steps), self._total - self._done) if self._total else int(steps)
        self._done += steps
        if self._bar is not None:
            self._bar.update(steps)
        elif time.monotonic() > self._from:
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self._label,
                total=self._total or None,
                initial=self._done,
                unit=f" {self._unit}",
                unit_scale=self._total > 9999,
                leave=False,
                mininterval=0.2 if sys.stderr.isatty() else 5.0,  # spares log files
            )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
