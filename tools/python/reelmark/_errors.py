from pathlib import Path

import pandas as pd


class ReelmarkError(RuntimeError):
    """The program failed, or a model or a file cannot be used.

    `exit_code` is the program's, if it ran. If it wrote rows although some failed, `results` has them all.
    """

    def __init__(self, message: str, exit_code: int | None = None, results: pd.DataFrame | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code
        self.results = results


class ReelmarkWarning(UserWarning):
    """Some rows are failed, partial or skipped."""


def require_format(file: Path, found: int, newest: int = 1) -> None:
    if found > newest:
        raise ReelmarkError(f"{file}: has format {found}, but this package reads up to {newest}; upgrade it")
