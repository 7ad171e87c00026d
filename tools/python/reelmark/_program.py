"""Runs the program as a child process."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from ._errors import ReelmarkError

StrPath = str | os.PathLike[str]

# A data loader's worker that was forked while a child is starting would hold that child's pipes open for good.
_starting = threading.Lock()
os.register_at_fork(before=_starting.acquire, after_in_parent=_starting.release, after_in_child=_starting.release)


def toml_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{toml_value(key)} = {toml_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple | range | np.ndarray):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    if isinstance(value, np.generic):
        return toml_value(value.item())
    return json.dumps(value, ensure_ascii=False, default=os.fspath)


def flag_arguments(flags: Mapping[str, Any]) -> Iterator[str]:
    """A value is joined to its flag, so that it stays a value even if it starts with a dash."""
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            yield flag
        elif isinstance(value, Mapping):
            yield from (f"{flag}={key}={toml_value(item)}" for key, item in value.items())
        elif isinstance(value, list | tuple | set):
            yield from (f"{flag}={item}" for item in value)
        elif value is not None and value is not False:
            yield f"{flag}={value}"


def error_in(log: str, exit_code: int) -> str:
    """The log's errors, each with the lines that continue it. A crash leaves none, and then the log's end must do."""
    entries = re.split(r"^[-\d :.]*\d (\w+): ", log, flags=re.MULTILINE)
    errors = [text.strip() for level, text in zip(entries[1::2], entries[2::2], strict=True) if level == "error"]
    ending = f"was killed by signal {-exit_code}" if exit_code < 0 else f"exited with {exit_code}"
    return "\n".join(errors or [f"reelmark {ending}", *log.splitlines()[-5:]])


class Program:
    """The `reelmark` on the PATH, with the working folder and environment of this moment."""

    def __init__(self, env: Mapping[str, str] | None = None, *, echo: bool = False) -> None:
        # Otherwise a child of one of a launcher's ranks would wait for the other ranks.
        self._env = {**os.environ, **(env or {}), "REELMARK_MPI": "0"}
        found = shutil.which("reelmark", path=self._env.get("PATH"))
        if found is None:
            raise ReelmarkError("the reelmark program is not on the PATH; install it, as this package only drives it")
        self._file = Path(found).absolute()
        self._folder = Path.cwd()
        self._echo = echo
        self._children: set[subprocess.Popen[str]] = set()
        self.is_stopped = False

    def run(self, command: str, operands: Iterable[StrPath], flags: Mapping[str, Any]) -> str:
        """Returns the output. Raises ReelmarkError with the program's own message, unless it exits with 0."""
        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
            self._run([command, *flag_arguments(flags), "--", *operands], output)
            output.seek(0)
            return output.read()

    def _run(self, arguments: list[StrPath], output: IO[str]) -> None:
        with _starting:
            if self.is_stopped:
                raise ReelmarkError("was stopped before it began")
            child = subprocess.Popen(
                [self._file, *arguments],
                cwd=self._folder,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            )
            self._children.add(child)
        with child:
            try:
                log = self._read_log(child)
            except BaseException:
                self._wind_down(child)
                raise
            finally:
                with _starting:
                    self._children.remove(child)
        if child.returncode != 0:
            raise ReelmarkError(error_in(log, child.returncode), child.returncode)

    def stop(self) -> None:
        """Makes any running command save its work and end, and refuses later ones."""
        with _starting:
            self.is_stopped = True
            for child in self._children:
                child.terminate()

    def _read_log(self, child: subprocess.Popen[str]) -> str:
        # A notebook shows what goes to sys.stderr, but not what a child writes to the descriptor.
        lines = []
        for line in child.stderr or ():
            lines.append(line)
            if self._echo:
                print(line, end="", file=sys.stderr, flush=True)
        return "".join(lines)

    def _wind_down(self, child: subprocess.Popen[str]) -> None:
        """Lets the program save its work, unless a second Ctrl-C comes."""
        try:
            child.terminate()  # A terminal has sent it SIGINT already, and a second one would kill it.
            self._read_log(child)
            child.wait()
        finally:
            child.kill()
            child.wait()
