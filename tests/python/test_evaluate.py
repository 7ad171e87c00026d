import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import reelmark
from tiny import CLIPS, ENDLESS, NEAREST, SPEC, features_of, nearest_accuracy, network, state_of, wait_until


@pytest.fixture
def features():
    """The tiny network's features, as a file for each split."""
    for split in ("train", "test"):
        ids = [name for name in CLIPS if name.startswith(split)]
        np.savez(split, features=features_of(network(), ids), labels=[name.split("/")[1] for name in ids])
    return ["train.npz", "test.npz"]


def test_live_modules_and_files_get_their_own_scores(videos, exported, temporary):
    models = {"saved": exported, "lr=0.1": network(1), "-dash": network(3)}
    rows = reelmark.evaluate(videos, models, spec=SPEC, **NEAREST)
    expected = {"saved": network(), "lr_0_1": network(1), "dash": network(3)}
    expected = {name: nearest_accuracy(module) for name, module in expected.items()}
    assert len(set(expected.values())) == 3
    assert dict(zip(rows["model"], rows["value"], strict=True)) == pytest.approx(expected)
    assert Path(rows["folder"][0], "report.html").exists()
    assert list(temporary.glob("reelmark-*")) == []


def test_features_need_no_model_and_the_log_goes_to_pythons_stderr(features, capsys):
    rows = reelmark.evaluate(features, skip=["linear"], threads=1, set=NEAREST["set"])
    assert list(rows["evaluation"]) == ["knn", "few_shot", "few_shot"]
    assert rows["value"][0] == pytest.approx(nearest_accuracy(network()))
    assert "1 thread" in capsys.readouterr().err


def test_odd_names_stay_data(videos, exported):
    data = shutil.copytree(videos, "--help; $(touch x) é")
    models = [shutil.copy(exported, "-a b'\".pt2"), shutil.copy(exported, Path("epoch=3[*].pt2"))]
    rows = reelmark.evaluate(data, models, out="--out=x y", cache="-c", **NEAREST)
    assert list(rows["value"]) == pytest.approx([nearest_accuracy(network())] * 2)
    assert Path("--out=x y/results.json").exists() and Path("-c/features").exists()


def test_preprocessing_is_not_guessed(videos):
    with pytest.raises(TypeError, match="spec=reelmark.ModuleSpec"):
        reelmark.evaluate(videos, network())
    with pytest.raises(TypeError, match="not a Tensor|not a Parameter"):
        reelmark.evaluate(videos, network().state_dict(), spec=SPEC)


def test_an_error_has_the_programs_message_and_no_earlier_rows(features):
    reelmark.evaluate(features, out="out", only="knn")
    with pytest.raises(reelmark.ReelmarkError, match=r"\Aunknown option --onyl.*--only") as raised:
        reelmark.evaluate(features, out="out", onyl="knn")
    assert (raised.value.exit_code, raised.value.results) == (2, None)
    with pytest.raises(reelmark.ReelmarkError, match="wrote no results"):
        reelmark.evaluate(features, out="out", help=True)


def test_a_hub_id_goes_to_the_hubs_cache(videos, tmp_path):
    with pytest.raises(reelmark.ReelmarkError, match="hf:owner/name"):
        reelmark.evaluate(videos, "owner/name", env={"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"})


def test_failed_rows_raise_and_partial_rows_warn(damaged_videos, exported):
    with pytest.raises(reelmark.ReelmarkError, match="test-red-a.avi") as raised:
        reelmark.evaluate(damaged_videos, exported, only="knn", out="out")
    assert list(raised.value.results["status"]) == ["failed"]
    assert raised.value.results["value"].isna().all()
    with pytest.warns(reelmark.ReelmarkWarning, match=r"failed \(knn, tiny, colours\)"):
        reelmark.load_results("out")
    with pytest.warns(reelmark.ReelmarkWarning, match=r"partial \(knn, tiny, colours\)"):
        rows = reelmark.evaluate(damaged_videos, exported, only="knn", out="out", set={"max_failed": 0.1})
    assert (list(rows["status"]), list(rows["counts.scored"])) == (["partial"], [23])


def test_ctrl_c_lets_the_program_save_and_end(features):
    def interrupt():
        wait_until(lambda: state_of("out") == "running")
        os.kill(os.getpid(), signal.SIGINT)

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    with ThreadPoolExecutor() as thread, pytest.raises(KeyboardInterrupt):
        thread.submit(interrupt)
        reelmark.evaluate(features, out="out", **ENDLESS)
    signal.signal(signal.SIGINT, earlier)
    status = json.loads(Path("out/status.json").read_text())
    assert status["state"] == "interrupted"
    assert not Path(f"/proc/{status['process']}").exists()


ON_ONE_RANK = """
import os, sys, reelmark
if os.environ["OMPI_COMM_WORLD_RANK"] == "0":
    reelmark.evaluate(sys.argv[1:], only="knn", out="out", set={"stuck_seconds": 2})
assert not sys.modules.keys() & {"torch", "h5py", "tensorboard", "wandb"}
"""


def test_a_rank_of_mpirun_evaluates_alone_and_imports_no_framework(features):
    launcher = ["mpirun", "-n", "2", "--oversubscribe", "--bind-to", "none"]
    subprocess.run([*launcher, sys.executable, "-c", ON_ONE_RANK, *features], check=True, timeout=60)
    assert json.loads(Path("out/results.json").read_text())["provenance"]["ranks"] == 1


def test_a_missing_program_is_named(features, tmp_path):
    with pytest.raises(reelmark.ReelmarkError, match="not on the PATH"):
        reelmark.evaluate(features, env={"PATH": str(tmp_path)})


def test_it_says_how_the_data_was_scored(videos, exported, capsys):
    rows = reelmark.evaluate(videos, exported, **NEAREST)
    assert "The test split is scored, with 24 videos" in rows.attrs["protocol"]
    assert rows.attrs["protocol"] in capsys.readouterr().err


def test_arguments_that_would_be_ignored_or_misread_are_refused(videos, exported):
    with pytest.raises(TypeError, match="only to live modules"):
        reelmark.evaluate(videos, exported, spec=SPEC)
    with pytest.raises(TypeError, match="savez"):
        reelmark.evaluate({"features": [[1.0]], "labels": [0]})
