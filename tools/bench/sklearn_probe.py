"""The linear probe's default search beside scikit-learn's LogisticRegressionCV, from 36 videos to 170,000."""

import multiprocessing
import warnings
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import torch
from measure import Bench, BenchError, document, middle, print_table, ratios, short, spread, timed, write_features

TEST, SETTINGS, FOLDS = 5_000, 22, 5
PATIENCE = 5  # scikit-learn is stopped once it has taken this many times as long, and at least half a minute.


@dataclass(frozen=True)
class Shape:
    videos: int
    width: int
    classes: int
    signal: float  # How far apart the classes lie, chosen so that accuracy is well away from 0 and 1.


SHAPES = [
    Shape(36, 2048, 6, 0.3),
    Shape(300, 768, 10, 0.15),
    Shape(1_000, 2048, 50, 0.2),
    Shape(9_500, 512, 101, 0.17),
    Shape(170_000, 768, 174, 0.11),
]


def write_problem(shape: Shape, file: Path) -> None:
    """As in linear.py, the variances fall as 1 / rank."""
    torch.manual_seed(0)
    labels = torch.arange(shape.videos + TEST) % shape.classes
    latent = torch.randn(len(labels), shape.width) + shape.signal * torch.randn(shape.classes, shape.width)[labels]
    axes = torch.linalg.qr(torch.randn(shape.width, shape.width))[0] / torch.arange(1, shape.width + 1).sqrt()[:, None]
    features = latent @ axes * (0.3 * torch.randn(shape.width)).exp() + torch.randn(shape.width)
    write_features(file, "features", features, labels, ["train"] * shape.videos + ["test"] * TEST)


def sklearn_search(file: Path) -> tuple[float, float]:
    """Its seconds and its accuracy, on standardised features, over the range of penalties that we search."""
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    warnings.simplefilter("ignore")
    with h5py.File(file) as stored:
        features, labels = stored["features"][:], stored["labels"][:]
    strengths = 1 / (np.geomspace(10, 1e-7, SETTINGS) * (len(labels) - TEST))
    model = make_pipeline(StandardScaler(), LogisticRegressionCV(Cs=strengths, cv=FOLDS, scoring="accuracy"))
    return timed(lambda: model.fit(features[:-TEST], labels[:-TEST]).score(features[-TEST:], labels[-TEST:]))


def sklearn_within(seconds: float, file: Path) -> tuple[float, float] | None:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(import_sklearn)  # So that the limit counts only the search.
        try:
            return pool.apply_async(sklearn_search, (file,)).get(seconds)
        except multiprocessing.TimeoutError:
            return None


def import_sklearn() -> None:
    import sklearn.linear_model  # noqa: F401


def measure(bench: Bench, shape: Shape) -> dict[str, str]:
    file = bench.scratch / "probe.h5"
    write_problem(shape, file)
    job = document(datasets={"d": {"format": "features", "annotations": file}}, evaluations={"e": {"task": "linear"}})
    cells = {"Videos × width": f"{shape.videos:,} × {shape.width:,}", "Classes": str(shape.classes)}
    ours: list[float] = []
    theirs: list[float] = []
    for _ in range(bench.repeats):
        row = bench.reelmark("run", job, "--device", "cpu").results()["results"][0]
        ours.append(row["seconds"])
        accuracy = row["metrics"]["accuracy"]["value"]
        limit = max(30, PATIENCE * ours[-1])
        if (found := sklearn_within(limit, file)) is None:
            cells |= {"Reelmark, s": middle(ours), "scikit-learn, s": f"over {short(limit)}"}
            return cells | {"Ratio": f"over {short(limit / ours[-1])}", "Accuracies": f"{accuracy:.1%}, unknown"}
        theirs.append(found[0])
    cells |= {"Reelmark, s": middle(ours), "scikit-learn, s": middle(theirs), "Ratio": spread(ratios(theirs, ours))}
    assert found is not None
    return cells | {"Accuracies": f"{accuracy:.1%}, {found[1]:.1%}"}


def run(bench: Bench) -> None:
    shapes = [shape for shape in SHAPES if not bench.cases or str(shape.videos) in bench.cases]
    if not shapes:
        raise BenchError(f"the cases are {', '.join(str(shape.videos) for shape in SHAPES)}")
    print_table("The linear search beside scikit-learn's, on the CPU", [measure(bench, shape) for shape in shapes])
