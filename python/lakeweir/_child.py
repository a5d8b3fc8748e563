"""Runs the engine as a child. cmd/lakeweir/parent.go describes what the two say to each other."""

import contextlib
import functools
import io
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from lakeweir import _errors
from lakeweir._progress import Bar

Feed = Callable[[IO[bytes]], None]
"""Writes the engine's input."""

_PACKAGE = Path(__file__).parent
_PIPE_BYTES = 1 << 20


def binary() -> str:
    """Returns $LAKEWEIR_BIN, or the engine that was installed with this package."""
    return os.environ.get("LAKEWEIR_BIN") or _installed()


@functools.cache
def _installed() -> str:
    # Not from PATH, where an environment that is not activated has none, or another release.
    beside = (prefix / scripts for prefix in _PACKAGE.parents[:4] for scripts in ("bin", "Scripts"))
    for folder in (*beside, Path(sysconfig.get_path("scripts"))):
        program = folder / f"lakeweir{sysconfig.get_config_var('EXE')}"
        if program.is_file():
            return str(program)
    raise _errors.Error("the lakeweir binary is missing; install the package again, or set LAKEWEIR_BIN")


class _Frames(io.RawIOBase):
    """Puts its length before each piece of input, so that only an empty piece can end it."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self.broken = False

    def writable(self) -> bool:
        return True

    def write(self, piece: Any) -> int:
        if len(piece):
            self.send(piece)
        return len(piece)

    def send(self, piece: bytes) -> None:
        try:
            self._pipe.write(len(piece).to_bytes(8, "little"))
            self._pipe.write(piece)
            self._pipe.flush()
        except OSError:
            self.broken = True
            raise


class Child:
    """A running command. It stops, and commits nothing more, if this process ends first."""

    def __init__(
        self, arguments: Sequence[str], output: IO[bytes] | int, bar: Bar | None, **request: Any
    ) -> None:
        # In a session of its own, Ctrl-C reaches the engine only through us.
        self._process = subprocess.Popen(
            [binary(), "--parent"],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stderr
        self._pipe, self.output = self._process.stdin, self._process.stdout
        self._owner, self._bar = os.getpid(), bar
        self.events: list[dict[str, Any]] = []
        self._versioned = threading.Event()
        self._listener = threading.Thread(target=self._listen, args=[self._process.stderr], daemon=True)
        self._listener.start()
        _widen(self._pipe, self.output)
        self._input = _Frames(self._pipe)
        with contextlib.suppress(OSError):
            self._input.send(json.dumps({"args": arguments, "progress": bar is not None, **request}).encode())

    def _listen(self, lines: IO[bytes]) -> None:
        with lines:
            for line in lines:
                try:
                    event = dict(json.loads(line))
                except (ValueError, TypeError):
                    event = {"crash": line.decode(errors="replace")}
                if self._bar and "progress" in event:
                    self._bar.show(**event["progress"])
                else:
                    self.events.append(event)
                if "version" in event:
                    self._versioned.set()
        self._versioned.set()

    def version(self) -> int | None:
        """Returns the version that a command which has begun to print rows is reading."""
        self._versioned.wait()
        return next(iter(self.said("version")), None)

    def said(self, kind: str) -> list[Any]:
        return [event[kind] for event in self.events if kind in event]

    def feed(self, feed: Feed) -> None:
        """Sends the input, and its end only if `feed` returns."""
        try:
            feed(self._input)  # type: ignore[arg-type]
            self._input.send(b"")
        except Exception:
            # An engine that has stopped reading has refused a row, or has the token already.
            if not self._input.broken:
                raise

    def stop(self) -> None:
        """Interrupts the command, and waits until it has removed its files."""
        if os.getpid() == self._owner:  # A fork of this process has no say in it.
            self._process.terminate()
            self._hang_up()
            self._wait()

    def _hang_up(self) -> None:
        for pipe in (self._pipe, self.output):
            with contextlib.suppress(OSError):
                if pipe:
                    pipe.close()

    def _wait(self) -> int:
        status = self._process.wait()
        self._listener.join()
        if self._bar:
            self._bar.clear()
        return status

    def finish(self) -> None:
        """Waits for the end, passes warnings on, and raises the command's error."""
        status = self._wait()
        with contextlib.suppress(OSError):
            self._pipe.close()
        for text in self.said("warning"):
            warnings.warn(text, _errors.LakeweirWarning, stacklevel=_depth_of_caller())
        if status != 0:
            raise self._failure(status)

    def _failure(self, status: int) -> _errors.Error:
        for said in self.said("error"):
            plain = next((kind for sign, kind in _errors.BY_SIGN.items() if sign in said), _errors.Error)
            error = _errors.BY_STATUS.get(status, plain)(said["message"])
            error.file, error.row, error.line, error.column = (
                said.get(part) or None for part in ("file", "row", "line", "column")
            )
            error.arguments = tuple(dict.fromkeys(said["arguments"]))
            return error
        # It was killed, or crashed, maybe just after its commit.
        return _errors.UnknownOutcomeError(
            f"the engine ended with status {status}; look at the table's history, or repeat a write with its "
            f"token\n{''.join(self.said('crash'))}".strip()
        )


def _widen(*pipes: IO[bytes] | None) -> None:
    """Lets a batch pass in a few turns, not in hundreds."""
    if sys.platform == "linux":
        import fcntl

        for pipe in filter(None, pipes):
            with contextlib.suppress(OSError):  # The user's allowance for pipes may be spent.
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _depth_of_caller() -> int:
    frame, depth = sys._getframe(1), 1
    while frame.f_back and Path(frame.f_code.co_filename).parent == _PACKAGE:
        frame, depth = frame.f_back, depth + 1
    return depth


def run_into(
    output: IO[bytes], arguments: Sequence[str], feed: Feed | None, bar: Bar | None, **request: Any
) -> Child:
    """Runs a command to its end."""
    child = Child(arguments, output, bar, input=feed is not None, **request)
    try:
        if feed:
            child.feed(feed)
        child.finish()
    except BaseException as interruption:
        child.stop()
        if child.said("done"):
            interruption.add_note("lakeweir had already finished, and what it committed stands")
        raise
    return child


def run(
    arguments: Sequence[str], feed: Feed | None = None, bar: Bar | None = None, **request: Any
) -> list[str]:
    """Runs a command to its end, and returns the lines that it printed."""
    with tempfile.TemporaryFile() as output:
        run_into(output, arguments, feed, bar, **request)
        output.seek(0)
        return [line.decode().rstrip("\n") for line in output]


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A private folder for what the engine reads by name. It removes it too, in case we are killed."""
    with tempfile.TemporaryDirectory(prefix="lakeweir-") as folder:
        yield Path(folder)
