"""All that the command prints, and the progress bar that makes way for it."""

import gc
import io
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

lazy from rich import console, progress

from runner.core.errors import printable, refusal
from runner.core.progress import listener
from runner.execution.executor import ANALYSES, FIGURES, STUDIES

# For shorter work, a progress bar would only flicker.
_LONG_SECONDS = 1.0
# By default Python collects garbage so often that it takes a tenth of a large `for_each`.
_GC_THRESHOLD = 50_000
# Ten frames a second look smooth, and cost little.
_REDRAW_SECONDS = 0.1
# The bar has a row for the studies, one for the stage of a study, and one for the part in hand.
_Rows = dict[int, tuple[str, float | None]]
_DEPTHS = {STUDIES: 0, ANALYSES: 1, FIGURES: 1}
_WAITING = ("Working", None)
# GitHub's runner obeys a line that starts with `::`, and `##[` anywhere in one.
_WORKFLOW_COMMAND = re.compile(r"^\s*:(?=:)|##(?=\[)")


def on_github() -> bool:
    """Say whether this process runs in a job of GitHub Actions."""
    return os.environ.get("GITHUB_ACTIONS") == "true"


class Console:
    """The command's standard output and standard error, shared with a progress bar."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bar: Any = None
        self._failure: OSError | None = None
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="replace")

    def say(self, text: str) -> None:
        """Print to standard output, with nothing left that a terminal or a CI runner would obey."""
        self._write(_sanitised(text), sys.stdout)

    def complain(self, text: str) -> None:
        """Print to standard error, with the same care as `say`."""
        self._write(_sanitised(text), sys.stderr)

    def verbatim(self, text: str) -> None:
        """Print text that is known to be safe to standard output, unchanged."""
        self._write(text, sys.stdout)

    def finish(self) -> None:
        """Raise an error if any standard output could not be written."""
        if self._failure:
            cause = f"Can't write the command's output: {self._failure.strerror}."
            raise refusal(cause, "Send it elsewhere.")

    @contextmanager
    def working(self) -> Iterator[None]:
        """Show a progress bar while the enclosed work runs, if it turns out to be long."""
        rows: _Rows = {}
        over = threading.Event()

        def listen(activity: str, share: float | None) -> None:
            depth = _DEPTHS.get(activity, 2)
            rows[depth] = activity, share
            for deeper in range(depth + 1, 3):
                rows.pop(deeper, None)

        def watch() -> None:
            if not over.wait(_LONG_SECONDS):
                if not gc.isenabled():
                    gc.freeze()
                    gc.set_threshold(_GC_THRESHOLD)
                    gc.enable()
                if sys.stderr and sys.stderr.isatty():
                    self._show(rows, over)

        watcher = threading.Thread(target=watch, daemon=True)
        token = listener.set(listen)
        watcher.start()
        try:
            yield
        finally:
            listener.reset(token)
            over.set()
            watcher.join()

    def _show(self, rows: _Rows, over: threading.Event) -> None:
        bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            console=console.Console(file=sys.stderr),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        try:
            while not over.wait(_REDRAW_SECONDS):
                for task in bar.task_ids:
                    bar.remove_task(task)
                with self._lock:
                    for _, (activity, share) in sorted(rows.copy().items()) or [(0, _WAITING)]:
                        total, done = (None, 0) if share is None else (1000, int(1000 * share))
                        bar.add_task(printable(activity), total=total, completed=done)
                    self._bar = bar
                    bar.start()
                    bar.refresh()
        finally:
            with self._lock:
                self._hide()

    def _hide(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def _write(self, text: str, stream: TextIO | None) -> None:
        """Whatever becomes of the stream, the reports are still written."""
        if stream is None:
            return
        with self._lock:
            self._hide()
            try:
                print(text, file=stream, flush=True)
            except OSError as error:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
                if stream is sys.stdout and not isinstance(error, BrokenPipeError):
                    self._failure = error


def _sanitised(text: str) -> str:
    lines = [printable(line) for line in text.split("\n")]
    if on_github():
        lines = [_WORKFLOW_COMMAND.sub(r"\g<0> ", line) for line in lines]
    return "\n".join(lines)
