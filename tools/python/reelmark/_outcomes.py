from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd

from ._errors import ReelmarkError
from ._program import StrPath
from ._results import read_json

# The column for each field that has a value for every video.
_COLUMNS = {
    "ids": "id",
    "labels": "label",
    "predictions": "prediction",
    "places": "place",
    "top_classes": "top_classes",
    "top_probabilities": "top_probabilities",
    "scores": "scores",
    "average_precisions": "average_precision",
    "first_matches": "first_match",
    "groups": "group",
}


def _file_of(row: pd.Series[Any] | pd.DataFrame | StrPath) -> Path:
    if isinstance(row, pd.DataFrame):
        if len(row) != 1:
            raise ValueError(f"got {len(row)} rows of results; give one, as in results.iloc[0]")
        return _file_of(row.iloc[0])
    if not isinstance(row, pd.Series):
        return Path(row)
    if not isinstance(row.get("outcomes"), str):
        raise ReelmarkError(f"the row of {row['evaluation']} has no outcomes; its status is {row['status']}")
    return Path(row["outcomes"])


def _named(places: Any, classes: list[str]) -> Any:
    if isinstance(places, list):
        return [_named(place, classes) for place in places]
    return classes[places] if places >= 0 else None


def load_outcomes(row: pd.Series[Any] | pd.DataFrame | StrPath) -> pd.DataFrame:
    """What happened to each video, or each few-shot episode, in one row of results or in a file of `outcomes/`.

    Classes are given by name, and `attrs["classes"]` lists them all in the order of any `scores`.
    """
    file = _file_of(row)
    outcomes = read_json(file)
    kind = outcomes.get("kind")
    if kind == "episodes":
        return pd.DataFrame({key: outcomes[key] for key in ("correct", "queries")}).rename_axis("episode")
    if kind not in ("videos", "multi_label", "queries", "directions"):
        raise ReelmarkError(f"{file}: has no outcome for each video, since its kind is {kind!r}")

    for field in outcomes.keys() & {"labels", "predictions", "top_classes"}:
        outcomes[field] = _named(outcomes[field], outcomes["classes"])
    videos = pd.DataFrame({column: outcomes[field] for field, column in _COLUMNS.items() if field in outcomes})
    if kind == "videos":
        videos.insert(3, "correct", videos["place"] == 0)
    elif kind == "directions":
        videos[["correct_forwards", "correct_backwards"]] = outcomes["correct"]
    videos.attrs["classes"] = outcomes.get("classes", [])
    return videos
