import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import ReelmarkError, require_format
from ._program import StrPath


@dataclass(frozen=True, eq=False)
class Features:
    """A feature file of `reelmark extract`. Each array has a row for each of the `ids`.

    Attributes:
        features: [videos, views, D]. The views are ordered by clip and then by crop.
        steps: [videos, views, time, D], if the model has `steps = true`.
        labels: Places in `classes`, or -1. With several labels for each video it is [videos, classes] of 0 or 1.
        splits: "train", "val" or "test".
        failed: The ids of bad videos, which have no row.
        recipe: Everything that decided the values.
    """

    ids: list[str]
    features: NDArray[np.float32]
    steps: NDArray[np.float32] | None
    labels: NDArray[np.integer[Any]]
    classes: list[str]
    splits: NDArray[np.str_]
    failed: list[str]
    recipe: dict[str, Any]


def load_features(path: StrPath) -> Features:
    """Reads an HDF5 file that `reelmark extract` wrote, apart from any tokens, which seldom fit in memory."""
    import h5py

    # Lustre and NFS often refuse HDF5's locks, and the program never changes a file in place.
    with h5py.File(Path(path).expanduser(), locking=False) as file:
        require_format(Path(path), file.attrs.get("format", 1))
        if "recipe" not in file.attrs or "features" not in file:
            raise ReelmarkError(f"{path}: has {list(file)}, and not the /features of reelmark extract; use h5py")

        def texts(name: str) -> list[str]:
            return list(file[name].asstr(errors="surrogateescape")[:])

        return Features(
            ids=texts("ids"),
            features=file["features"][:],
            steps=file["steps"][:] if "steps" in file else None,
            labels=file.get("targets/multi_label", file["labels"])[:],
            classes=texts("classes"),
            splits=np.array(texts("split")),
            failed=texts("failed"),
            recipe=json.loads(file.attrs["recipe"]),
        )
