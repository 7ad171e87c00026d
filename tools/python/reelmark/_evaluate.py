from __future__ import annotations

import os
import re
import secrets
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from ._errors import ReelmarkError
from ._export import export
from ._program import Program, StrPath
from ._results import read_results, warn_of_shortcomings
from ._spec import ModuleSpec

if TYPE_CHECKING:
    from torch import nn

    Model: TypeAlias = StrPath | nn.Module


def output_folder(out: StrPath | None) -> Path:
    if out is not None:
        return Path(out).expanduser()
    return Path("runs", "python", f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{secrets.token_hex(2)}")


def _version_of(file: Path) -> tuple[int, int] | None:
    """It differs once the program has replaced the file."""
    return (file.stat().st_ino, file.stat().st_mtime_ns) if file.exists() else None


def data_operands(data: StrPath | Sequence[StrPath]) -> list[StrPath]:
    paths = [data] if isinstance(data, str | os.PathLike) else data
    if not isinstance(paths, list | tuple) or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise TypeError(
            "data is a path, or a list of paths; save arrays with numpy.savez(file, features=..., labels=...)"
        )
    return [Path(path).expanduser() for path in paths]


def run_eval(program: Program, operands: Sequence[StrPath], out: Path, flags: Mapping[str, Any]) -> pd.DataFrame:
    """Gives only rows that this very run wrote, whatever `out` held before."""
    file = out / "results.json"
    before = _version_of(file)
    try:
        output = program.run("eval", operands, {**flags, "out": out})
    except ReelmarkError as error:
        if _version_of(file) != before:
            error.results = read_results(file)
        raise
    if _version_of(file) == before:
        raise ReelmarkError(f"reelmark eval wrote no results to {out}", 0)
    rows = read_results(file)
    rows.attrs["protocol"] = output.partition("\n\n")[0]
    return rows


def _prefixed_models(model: Model | Sequence[Model] | Mapping[str, Model] | None) -> list[tuple[str, Model]]:
    """Each model, after the `NAME=` of its operand if it has a name."""
    if isinstance(model, Mapping):
        # These signs would make a name read as a path. The program replaces all other punctuation likewise.
        return [(re.sub(r"[/=*?\[]", "_", str(name)) + "=", each) for name, each in model.items()]
    if isinstance(model, list | tuple):
        return [("", each) for each in model]
    return [] if model is None else [("", model)]


def _weights_of(model: Model, spec: ModuleSpec | None, folder: Path) -> str:
    if isinstance(model, str):
        return os.path.expanduser(model)
    if isinstance(model, os.PathLike):
        return str(Path(model).expanduser().absolute())  # So that it cannot pass for a hub id or for NAME=MODEL.
    if not callable(getattr(model, "named_modules", None)):
        raise TypeError(f"a model is a path, a hub id or a torch.nn.Module, and not a {type(model).__name__}")
    if spec is None:
        raise TypeError(
            "a live module needs spec=reelmark.ModuleSpec(input_axes=..., frames=..., crop=..., mean=..., std=...), "
            "since a guess at its preprocessing could give a wrong score"
        )
    return str(export(model, folder / f"module{len(list(folder.iterdir())) or ''}.pt2", spec))


def evaluate(
    data: StrPath | Sequence[StrPath],
    model: Model | Sequence[Model] | Mapping[str, Model] | None = None,
    *,
    spec: ModuleSpec | None = None,
    out: StrPath | None = None,
    env: Mapping[str, str] | None = None,
    **flags: Any,
) -> pd.DataFrame:
    """Runs `reelmark eval`, and returns a row for each result, as `load_results` describes them.

    Args:
        data: The path of a folder of videos, of a file that lists them, or of features. Several go in a list.
        model: A path, a glob, a hub id or a live module; a list of those; or a dict by name. Features need none.
        spec: What the live modules take and give.
        out: The output folder. By default each call gets a new one in `runs/python`.
        env: More environment variables for the program, such as CUDA_VISIBLE_DEVICES.
        flags: Flags of `reelmark eval`, as in `only="knn"`, `skip=["linear"]`, `set={"seed": 1}` or `quiet=True`.

    Raises:
        ReelmarkError: With the program's own message. If only some rows failed, its `results` has all the rows.
    """
    models = _prefixed_models(model)
    if spec is not None and all(isinstance(each, str | os.PathLike) for _, each in models):
        raise TypeError('spec applies only to live modules; for a file, give keys as in set={"models.NAME.mean": 0.5}')
    program = Program(env, echo=True)
    with tempfile.TemporaryDirectory(prefix="reelmark-") as folder:
        operands = data_operands(data)
        operands += [prefix + _weights_of(each, spec, Path(folder)) for prefix, each in models]
        rows = run_eval(program, operands, output_folder(out), flags)
    if not flags.get("quiet"):
        print(rows.attrs["protocol"], file=sys.stderr)
    warn_of_shortcomings(rows)
    return rows
