"""Where a callback's scores go. Each logger takes them at the step of their checkpoint, however late they come."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from ._results import swept_columns


def scalars_of(rows: pd.DataFrame) -> dict[str, float]:
    """Every metric of every scored row, under a name such as `few_shot/shots=5/accuracy`."""
    scalars = {}
    for _, group in rows.groupby("evaluation", sort=False):
        swept = swept_columns(group)
        for _, row in group[group["status"].isin(["ok", "partial"])].iterrows():
            settings = [f"{key.removeprefix('settings.')}={row[key]}".removesuffix(".0") for key in swept]
            mark = "_partial" if row["status"] == "partial" else ""
            for metric in row["metrics"]:
                scalars["/".join([row["dataset"], row["evaluation"], *settings, metric + mark])] = float(row[metric])
    return scalars


class TensorBoardLogger:
    def __init__(self, target: Any) -> None:
        self._is_own = isinstance(target, str | os.PathLike)
        if self._is_own:
            from torch.utils.tensorboard import SummaryWriter

            target = SummaryWriter(Path(target).expanduser().absolute())
        self._writer = target

    def log(self, scalars: dict[str, float], step: int) -> None:
        for tag, value in scalars.items():
            self._writer.add_scalar(tag, value, step)
        self._writer.flush()

    def close(self) -> None:
        if self._is_own:
            self._writer.close()


class WandbLogger:
    """W&B drops what is logged at a step before its current one, and each commit moves that step on.

    So the checkpoint's step is a metric of its own, which serves as the x axis. And the scores join the row that the
    training has open, since a commit from here could make W&B drop the training's own values. A row holds one
    checkpoint's scores, and any others wait for the next row.
    """

    def __init__(self, run: Any) -> None:
        self._run = run
        self._waiting: list[dict[str, float]] = []
        self._used_row: int | None = None

    def log(self, scalars: dict[str, float], step: int) -> None:
        row = dict(scalars)
        for tag in scalars:
            axis = "/".join([*tag.split("/")[:2], "step"])
            self._run.define_metric(tag, step_metric=axis)
            row[axis] = step
        self._waiting.append(row)
        if self._run.step != self._used_row:
            self._fill_row()

    def close(self) -> None:
        while self._waiting:
            if self._run.step == self._used_row:
                self._run.log({}, commit=True)
            self._fill_row()

    def _fill_row(self) -> None:
        self._run.log(self._waiting.pop(0), commit=False)
        self._used_row = self._run.step
