import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import reelmark
from tiny import CLASSES, CLIPS, ROOT, nearest_classes, network, program

STORED = ROOT / "tests/fixtures/formats/1"
EVALUATIONS = """
[evaluations]
knn = {task = "knn", neighbours = 1}
episodes = {task = "few_shot", ways = 3, shots = [1, 2], episodes = 50}
search = {task = "retrieval"}
time = {task = "arrow_of_time", epochs = 1, batch_size = 8}
"""


def test_results_and_outcomes_of_each_kind(job, exported):
    job.write_text(job.read_text() + EVALUATIONS)
    program("run", job, f"--model=007={exported}", "--out=out")
    rows = reelmark.load_results("out")
    table = pd.read_csv("out/results.csv", dtype={"model": str})
    shared = ["evaluation", "model", "value", "low", "high", "top5_low", "video_pool_high", "counts.scored"]
    pd.testing.assert_frame_equal(rows[shared], table[shared])
    assert list(rows.columns[:5]) == ["evaluation", "model", "dataset", "settings.shots", "status"]

    knn, one_shot, _, search, time = (row for _, row in rows.iterrows())
    videos = reelmark.load_outcomes(knn)
    assert dict(zip(videos["id"], videos["prediction"], strict=True)) == nearest_classes(network())
    assert list(videos["label"]) == [name.split("/")[1] for name in videos["id"]]
    assert list(videos["correct"]) == list(videos["label"] == videos["prediction"])
    assert [classes[0] for classes in videos["top_classes"]] == list(videos["prediction"])
    assert [shares[0] for shares in videos["top_probabilities"]] == [1] * 24
    assert videos.attrs["classes"] == CLASSES

    episodes = reelmark.load_outcomes(one_shot["outcomes"])
    assert len(episodes) == 50
    assert (episodes["correct"] / episodes["queries"]).mean() == pytest.approx(one_shot["value"])
    queries = reelmark.load_outcomes(rows[rows["evaluation"] == "search"])
    assert queries["average_precision"].mean() == pytest.approx(search["map"])
    directions = reelmark.load_outcomes(time)
    assert directions[["correct_forwards", "correct_backwards"]].mean(axis=None) == pytest.approx(time["value"])
    with pytest.raises(ValueError, match="5 rows"):
        reelmark.load_outcomes(rows)


def test_features_with_steps(job, exported):
    file = program("extract", job, f"--model=mine={exported}", "--set=models.mine.steps=true").strip()
    found = reelmark.load_features(file)
    assert sorted(found.ids) == sorted(CLIPS)
    described = [[split, found.classes[label]] for split, label in zip(found.splits, found.labels, strict=True)]
    assert described == [name.split("/")[:2] for name in found.ids]
    np.testing.assert_allclose(found.steps.mean(2), found.features, atol=1e-6)
    assert (found.failed, found.recipe["view"]["frames"]) == ([], 4)


def test_files_of_the_first_release():
    rows = reelmark.load_results(STORED / "run")
    assert list(rows["value"]) == [0.4, 0.125]
    assert list(reelmark.load_outcomes(rows.iloc[0])["correct"]) == [1, 2, 1, 2, 2, 3, 2, 3]
    assert reelmark.load_outcomes(rows.iloc[1])["correct"].sum() == 1
    assert len(reelmark.load_features(STORED / "features.h5").ids) == 16


@pytest.mark.parametrize(
    "text, message", [(json.dumps({"format": 2}), "has format 2"), ("{", "not as"), ("[]", "not as")]
)
def test_other_files_are_refused(text, message):
    Path("results.json").write_text(text)
    with pytest.raises(reelmark.ReelmarkError, match=message):
        reelmark.load_results(".")


def test_an_earlier_runs_results_must_be_asked_for_by_name(job):
    shutil.copytree(STORED / "run", "out")
    with pytest.raises(subprocess.CalledProcessError):
        program("run", job, "--model=mine=missing.pth", "--out=out")
    with pytest.raises(reelmark.ReelmarkError, match="has written no results"):
        reelmark.load_results("out")
    assert len(reelmark.load_results("out/results.json")) == 2
