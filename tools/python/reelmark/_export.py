from __future__ import annotations

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from ._program import Program, StrPath
from ._spec import ModuleSpec

if TYPE_CHECKING:
    from torch import nn


def export(module: nn.Module, path: StrPath, spec: ModuleSpec, *, trainable: bool = False) -> Path:
    """Writes `module` as a .pt2 file that Reelmark runs with no further settings, and returns its path.

    The program then runs the file on generated clips. Unless its features are the module's, this raises
    ReelmarkError and leaves `path` as it was. The module itself is only copied.

    With `trainable` the graph is that of `train()` mode, as finetuning needs. It can still be run frozen.
    """
    from ._graph import write_checked
    from ._snapshot import apart_from, snapshot

    program = Program()
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    twin = snapshot(module)
    with tempfile.TemporaryDirectory(prefix=".reelmark-", dir=path.parent) as folder, apart_from(module):
        return write_checked(program, twin, spec, Path(folder), trainable=trainable).replace(path)
