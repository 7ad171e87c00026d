import io
import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
import reelmark
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tiny import ENDLESS, NEAREST, SPEC, nearest_accuracy, network, program, state_of, wait_until
from torch import nn

ACCURACY = "reelmark/colours/knn/accuracy"


class Gate:
    """A `reelmark` for the PATH, whose `eval` waits until the gate is open and then becomes the real one."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "reelmark").write_text(
            f'#!/bin/sh\nif [ "$1" = eval ]; then\n  touch {folder}/reached\n'
            f"  timeout 60 sh -c 'until [ -e {folder}/open ]; do sleep 0.02; done'\nfi\n"
            f'exec {shutil.which("reelmark")} "$@"\n'
        )
        (folder / "reelmark").chmod(0o755)
        self.env = {"PATH": f"{folder}:{os.environ['PATH']}"}

    def wait_for_arrival(self):
        wait_until((self.folder / "reached").exists)

    def open(self):
        (self.folder / "open").touch()


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate")


def scalars_in(folder):
    events = EventAccumulator(str(folder)).Reload()
    return {tag: {each.step: each.value for each in events.Scalars(tag)} for tag in events.Tags()["scalars"]}


def test_each_step_is_scored_as_it_was_while_training_goes_on(videos, gate, temporary, caplog):
    module = network()
    options = {"tensorboard": "events", "env": gate.env, "set": NEAREST["set"], "skip": "linear", "out": "out"}
    with reelmark.Callback(videos, module, SPEC, **options) as callback:
        for step, seed in {0: 0, 10: 4, 20: 1, 30: 3}.items():
            module.load_state_dict(network(seed).state_dict())
            callback(step)
            gate.wait_for_arrival()
        module.load_state_dict(network(9).state_dict())
        assert callback.results.empty
        assert len(list(temporary.rglob("*.pt"))) == 1
        gate.open()

    assert list(callback.failures) == [10]
    assert "step 10: dropped" in caplog.text and "exported again" not in caplog.text
    expected = {step: nearest_accuracy(network(seed)) for step, seed in {0: 0, 20: 1, 30: 3}.items()}
    assert len(set(expected.values())) == 3
    logged = scalars_in("events")
    assert logged[ACCURACY] == pytest.approx(expected)
    five_shot = callback.results[callback.results["settings.shots"] == 5].set_index("step")["value"]
    assert logged["reelmark/colours/few_shot/shots=5/accuracy"] == pytest.approx(dict(five_shot))
    report = pd.read_csv(io.StringIO(program("report", "out", "--leaderboards", "--format=csv")))
    assert set(report["step"]) == set(expected)
    assert list(temporary.glob("reelmark-*")) == [] and list(Path("out").rglob("*.h5")) == []
    with pytest.raises(ValueError, match="closed"):
        callback(40)


class Annealed(nn.Module):
    def __init__(self):
        super().__init__()
        self.network, self.options = network(), {"shift": 0.0}
        self.register_buffer("gains", torch.ones(8), persistent=False)

    def forward(self, clips):
        return self.network(clips) * self.gains + self.options["shift"]


def test_a_change_outside_the_state_dict_counts_too(videos):
    module, expected = Annealed(), []
    with reelmark.Callback(videos, module, SPEC, **NEAREST) as callback:
        for step, change in enumerate([lambda: module.gains[:5].zero_(), lambda: module.options.update(shift=-0.3)]):
            change()
            callback(step)
            expected.append(nearest_accuracy(module))
    assert len({nearest_accuracy(Annealed()), *expected}) == 3
    assert list(callback.results["value"]) == pytest.approx(expected)


def test_a_parametrized_module_is_exported_once_and_leaves_no_pictures(videos, caplog):
    module = nn.Sequential(network(), nn.utils.parametrizations.weight_norm(nn.Linear(8, 8)))
    with reelmark.Callback(videos, module, SPEC, **NEAREST) as callback:
        module[1].parametrizations.weight.original0.data[2:] = 0.01
        callback(1)
    assert list(callback.results["value"]) == pytest.approx([nearest_accuracy(module)])
    assert "exported again" not in caplog.text and list(callback.out.rglob("*.jpg")) == []


def test_a_typo_is_refused_before_the_training(videos):
    with pytest.raises(reelmark.ReelmarkError, match="vidoes does not exist"):
        reelmark.Callback("vidoes", network(), SPEC)
    with pytest.raises(reelmark.ReelmarkError, match="onyl"):
        reelmark.Callback(videos, network(), SPEC, onyl="knn")


def test_a_failure_is_logged_and_training_goes_on(damaged_videos, caplog):
    module = network()
    options = {"only": "knn", "set": {"max_failed": 0.1}, "tensorboard": "events"}
    with reelmark.Callback(damaged_videos, module, SPEC, **options) as callback:
        module[0].bias.data[0] = torch.nan
        callback(1)
        module[0].bias.data[0] = 0
        callback(2)
    assert list(callback.failures) == [1] and "NaN" in callback.failures[1]
    assert callback.failures[1] in caplog.text and "step 2: partial" in caplog.text
    logged = scalars_in("events")
    assert ACCURACY not in logged and list(logged[ACCURACY + "_partial"]) == [2]


def test_an_exception_in_the_training_stops_the_evaluation(videos, temporary):
    with pytest.raises(KeyboardInterrupt), reelmark.Callback(videos, network(), SPEC, **ENDLESS) as callback:
        callback(1)
        callback(2)
        wait_until(lambda: state_of(callback.out) == "running")
        raise KeyboardInterrupt
    assert (state_of(callback.out), sorted(callback.failures)) == ("interrupted", [1, 2])
    assert list(temporary.glob("reelmark-*")) == []


@pytest.mark.parametrize("variable", ["RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"])
def test_other_ranks_do_nothing(videos, monkeypatch, tmp_path, variable):
    monkeypatch.setenv(variable, "1")
    with reelmark.Callback(videos, network(), SPEC, tensorboard="events") as callback:
        callback(1)
    assert [path.name for path in tmp_path.rglob("*")] == ["tmp"]


def test_a_module_that_wandb_watches_is_scored(videos):
    import wandb

    module = network()
    with wandb.init(project="test", dir=Path.cwd()) as run:
        run.watch(module, log="all", log_freq=1)
        with reelmark.Callback(videos, module, SPEC, **NEAREST) as callback:
            callback(1)
    assert list(callback.results["value"]) == pytest.approx([nearest_accuracy(network())])


def records_of(run):
    """What `wandb sync` would upload. The file is a LevelDB log, here of one block, after a header of 7 bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    with open(run.settings.sync_file, "rb") as file:
        file.seek(7)
        while header := file.read(7):
            yield Record.FromString(file.read(int.from_bytes(header[4:6], "little")))


def test_wandb_keeps_late_scores_and_the_trainings_own(videos, gate):
    import wandb

    module = network()
    with (
        wandb.init(project="test", dir=Path.cwd()) as run,
        reelmark.Callback(videos, module, SPEC, wandb=run, env=gate.env, **NEAREST) as callback,
    ):
        for seed in (0, 1, 3):
            module.load_state_dict(network(seed).state_dict())
            callback(seed)
            gate.wait_for_arrival()
        run.log({"loss": 1}, step=100)
        gate.open()
        wait_until(lambda: len(callback.results) == 3)
        run.log({"rate": 2}, step=100)
        run.log({"loss": 3}, step=101)

    records = list(records_of(run))
    history = pd.DataFrame(
        {item.key or item.nested_key[0]: json.loads(item.value_json) for item in record.history.item}
        for record in records
        if record.HasField("history")
    )
    scores = history.set_index("reelmark/colours/step")[ACCURACY].dropna()
    assert dict(scores) == pytest.approx({seed: nearest_accuracy(network(seed)) for seed in (0, 1, 3)})
    own = history.set_index("_step")
    assert (dict(own["loss"].dropna()), dict(own["rate"].dropna())) == ({100: 1, 101: 3}, {100: 2})
    assert {record.metric.name: record.metric.step_metric for record in records}[ACCURACY] == "reelmark/colours/step"
