from __future__ import annotations

import contextlib
import logging
import os
import re
import shutil
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ._errors import ReelmarkError
from ._evaluate import data_operands, output_folder, run_eval
from ._loggers import TensorBoardLogger, WandbLogger, scalars_of
from ._program import Program, StrPath
from ._results import shortcomings
from ._spec import ModuleSpec

if TYPE_CHECKING:
    from torch import nn

_log = logging.getLogger("reelmark")


def _is_rank_zero() -> bool:
    import torch.distributed

    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return bool(torch.distributed.get_rank() == 0)
    # The innermost launcher comes first, since srun may start mpirun or torchrun.
    names = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")
    return next((os.environ[name] for name in names if name in os.environ), "0") == "0"


class _Graph:
    """A checked export of the module, in a folder that lasts as long as something refers to it."""

    def __init__(self, program: Program, module: nn.Module, spec: ModuleSpec) -> None:
        from ._graph import write_checked
        from ._snapshot import apart_from, fingerprint, snapshot

        twin = snapshot(module)
        self.fingerprint = fingerprint(twin)
        folder = Path(tempfile.mkdtemp(prefix="reelmark-"))
        self.delete = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        with apart_from(module):
            self.file = write_checked(program, twin, spec, folder, trainable=False)


class Callback:
    """Evaluates a module in the background as it is trained. Call it with the step, and close it at the end.

    Making one exports and checks the module, and raises if that fails. After that no failure is raised: each is
    logged, and kept in `failures` under its step. On any rank but 0, it does nothing.

    Args:
        data: The path of a folder of videos, or of a file that lists them.
        module: The network that gives features. It may be wrapped by DDP or torch.compile.
        spec: What it takes and gives.
        name: The model's name in the results, and the first part of each logged name.
        out: The output folder of all the steps. By default it is a new one in `runs/python`.
        tensorboard: A SummaryWriter, or a folder for one.
        wandb: A run, from `wandb.init()`.
        max_waiting: How many checkpoints may wait in memory for their turn. One more drops the oldest.
        device: The program's. It is the CPU unless you say otherwise, so that it takes no memory from the training.
        env: More environment variables for the program, such as CUDA_VISIBLE_DEVICES.
        flags: Other flags of `reelmark eval`, as for `evaluate`.
    """

    def __init__(
        self,
        data: StrPath | Sequence[StrPath],
        module: nn.Module,
        spec: ModuleSpec,
        *,
        name: str = "reelmark",
        out: StrPath | None = None,
        tensorboard: Any = None,
        wandb: Any = None,
        max_waiting: int = 2,
        device: str = "cpu",
        env: Mapping[str, str] | None = None,
        **flags: Any,
    ) -> None:
        if not re.fullmatch(r"[A-Za-z0-9]+([_-][A-Za-z0-9]+)*", name):
            raise ValueError(f"name is {name!r}; expected letters and digits, with any - or _ between them")
        if max_waiting < 1:
            raise ValueError(f"max_waiting is {max_waiting}; expected at least 1")
        if "cache" in flags:
            raise ValueError("a callback takes no cache, since it keeps its own and empties that after each step")
        self.out = output_folder(out).absolute()
        self.failures: dict[int, str] = {}
        self._data, self._module, self._spec, self._name = data_operands(data), module, spec, name
        self._cache = self.out / ".callback-cache"
        self._flags: dict[str, Any] = {**flags, "device": device, "cache": self._cache}
        self._max_waiting = max_waiting
        self._rows: list[pd.DataFrame] = []
        self._waiting: deque[tuple[int, _Graph, dict[str, Any]]] = deque()
        self._lock = threading.Lock()
        self._loggers: list[TensorBoardLogger | WandbLogger] = []
        self._worker = ThreadPoolExecutor(1, "reelmark")
        self._graph: _Graph | None = None
        self._graphs: weakref.WeakSet[_Graph] = weakref.WeakSet()
        self._is_closed = False
        if not _is_rank_zero():
            return
        self._program = Program(env)
        # A typo must not cost a whole training its scores.
        self._program.run("eval", [], {**self._flags, "help": True})
        if missing := [path for path in self._data if not os.path.exists(path)]:
            raise ReelmarkError(f"{missing[0]} does not exist; expected a folder of videos, or a file that lists them")
        self._graph = self._export()
        if tensorboard is not None:
            self._loggers.append(TensorBoardLogger(tensorboard))
        if wandb is not None:
            self._loggers.append(WandbLogger(wandb))

    @property
    def results(self) -> pd.DataFrame:
        """The rows of all the evaluations that have ended, each with its `step`."""
        return pd.concat(list(self._rows), ignore_index=True) if self._rows else pd.DataFrame()

    def __call__(self, step: int) -> None:
        """Copies the module's weights as they are now, and returns while they are evaluated."""
        from ._snapshot import fingerprint, snapshot

        if self._is_closed:
            raise ValueError("the callback is closed")
        if self._graph is None or not _is_rank_zero():
            return
        step = int(step)
        with self._noting_failure(step):
            twin = snapshot(self._module)
            if fingerprint(twin) != self._graph.fingerprint:
                _log.warning("reelmark: step %d: more than the module's weights changed, so it is exported again", step)
                self._graph = self._export()
            self._drop_all_but(self._max_waiting - 1, "dropped, since checkpoints come faster than they are evaluated")
            self._waiting.append((step, self._graph, twin.state_dict()))
            self._worker.submit(self._evaluate_next)

    def close(self, *, wait: bool = True) -> None:
        """Waits until the pending checkpoints are evaluated and logged. Ctrl-C or `wait=False` gives them up."""
        if self._is_closed:
            return
        self._is_closed = True
        if self._graph is None:
            return
        try:
            if wait:
                self._worker.submit(lambda: None).result()
        finally:
            self._drop_all_but(0, "dropped, since the callback did not wait for it")
            self._program.stop()
            self._worker.shutdown()
            self._graph = None
            for graph in list(self._graphs):  # A failure's traceback may still refer to one.
                graph.delete()
            for logger in self._loggers:
                try:
                    logger.close()
                except Exception:
                    _log.exception("reelmark: the last scores could not be logged")

    def __enter__(self) -> Callback:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(wait=kind is None)

    def _export(self) -> _Graph:
        graph = _Graph(self._program, self._module, self._spec)
        self._graphs.add(graph)
        return graph

    def _fail(self, step: int, cause: str) -> None:
        self.failures.setdefault(step, cause)
        _log.error("reelmark: step %d: %s", step, cause)

    def _drop_all_but(self, count: int, reason: str) -> None:
        with self._lock:
            while len(self._waiting) > count:
                self._fail(self._waiting.popleft()[0], reason)

    @contextlib.contextmanager
    def _noting_failure(self, step: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._fail(step, str(error) if isinstance(error, ReelmarkError) else repr(error))

    def _evaluate_next(self) -> None:
        with self._lock:
            if not self._waiting:
                return
            step, graph, weights = self._waiting.popleft()
        with self._noting_failure(step):
            try:
                self._record(step, self._evaluate(step, graph, weights))
            except ReelmarkError as error:
                if error.results is not None:
                    self._record(step, error.results)
                raise
        # No later step can use this one's features. The videos' hashes stay.
        if self._cache.exists() and not self._program.is_stopped:
            with self._noting_failure(step):
                self._program.run("cache", ["prune"], {"cache": self._cache, "max_size": 0, "grace": 0})

    def _evaluate(self, step: int, graph: _Graph, weights: dict[str, Any]) -> pd.DataFrame:
        import torch

        with tempfile.TemporaryDirectory(prefix="reelmark-") as folder:
            torch.save(weights, Path(folder, f"step_{step}.pt"))
            # The program gives a step to the members of a glob, and its report draws their curves.
            model = f"{self._name}={folder}/step_*.pt"
            keys = {"pictures": False, **self._flags.get("set", {}), f"models.{self._name}.graph": graph.file}
            return run_eval(self._program, [*self._data, model], self.out, {**self._flags, "set": keys})

    def _record(self, step: int, rows: pd.DataFrame) -> None:
        if not self._rows and "protocol" in rows.attrs:
            _log.info("reelmark: %s", rows.attrs["protocol"])
        self._rows.append(rows)
        if text := shortcomings(rows[rows["status"] != "failed"]):
            _log.warning("reelmark: step %d: %s", step, text)
        scalars = {f"{self._name}/{tag}": value for tag, value in scalars_of(rows).items()}
        for logger in self._loggers:
            with self._noting_failure(step):
                logger.log(scalars, step)
