"""Progress on standard error, for work that turns out to be long."""

import os
import time
from typing import TYPE_CHECKING, Self

from avaz.cli.options import tell

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

QUIET_SECONDS = 0.5
"""Shorter work shows nothing, and doesn't pay for importing the bar."""
BAR_SECONDS = 0.2
LOG_SECONDS = 15.0


class Progress:
    """A bar with the time left on a terminal; in a log, a line now and then.

    The clock starts at the first `due()`, so that loading and compiling don't count towards the estimate.
    """

    def __init__(self, label: str, total: float) -> None:
        self._label = label
        self._total = total
        self._on_terminal = os.isatty(2)
        self._started: float | None = None
        self._next = 0.0
        self._bar: Bar | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def due(self) -> bool:
        """Whether `update` would show anything now, for callers to whom counting isn't free."""
        now = time.monotonic()
        if self._started is None:
            self._started, self._next = now, now + (QUIET_SECONDS if self._on_terminal else LOG_SECONDS)
        return now >= self._next

    def update(self, done: float, note: str = "") -> None:
        if not self.due() or done <= 0:
            return
        assert self._started is not None
        now = time.monotonic()
        self._next = now + (BAR_SECONDS if self._on_terminal else LOG_SECONDS)
        share = min(1.0, done / self._total)
        left = (now - self._started) * (1 - share) / share
        status = f"{clock(left)} left" + (f", {note}" if note else "")
        if not self._on_terminal:
            tell(f"{self._label}: {share:.0%}, {status}")
        elif self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=share, status=status, refresh=True)
        elif left >= 1:
            self._show_bar(share, status)

    def _show_bar(self, share: float, status: str) -> None:
        from rich import progress
        from rich.console import Console

        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.fields[status]}", markup=False),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,  # it may be carrying audio
        )
        self._bar.update(self._bar.add_task(self._label, total=1), completed=share, status=status)
        self._bar.start()


def clock(seconds: float) -> str:
    """1:05, or 2:01:05."""
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"
