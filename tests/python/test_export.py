import copy
import random
import subprocess
from dataclasses import replace
from pathlib import Path

import accelerate
import numpy as np
import pytest
import reelmark
import torch
from tiny import ROOT, SPEC, features_of, inspect, network, program
from torch import nn


def assert_same_features(job, module, *arguments):
    file = program("extract", job, *arguments).strip()
    found = reelmark.load_features(file)
    np.testing.assert_allclose(found.features[:, 0], features_of(module, found.ids), atol=1e-5)


@pytest.fixture
def process_group(tmp_path):
    torch.distributed.init_process_group("gloo", init_method=f"file://{tmp_path}/group", rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


def test_the_file_alone_gives_the_modules_features(job, exported):
    assert_same_features(job, network(), f"--model=mine={exported}")
    assert "assumed" not in inspect(exported)
    assert str(ROOT).encode() not in exported.read_bytes()


def test_a_sweep_from_the_graph_has_its_view(job, exported):
    torch.save(network(5).state_dict(), "later.pth")
    assert_same_features(job, network(5), "--model=mine=later.pth", f"--set=models.mine.graph={exported}")


def test_a_file_of_the_first_format_still_opens():
    found = inspect(ROOT / "tests/fixtures/formats/export-1/module.pt2")
    assert found["config"]["input_axes"] == "bcthw"
    assert (found["default_view"]["mean"], found["default_view"]["resize"]) == ([0.1, 0.5, 0.9], 16)


def test_a_file_of_a_later_format_is_refused(exported, capfd):
    graph = torch.export.load(exported)
    torch.export.save(graph, "later.pt2", extra_files={"reelmark_format": "2", "reelmark.network": "{}"})
    with pytest.raises(subprocess.CalledProcessError):
        inspect("later.pt2")
    assert "has format 2" in capfd.readouterr().err


class Tokens(nn.Module):
    """It takes time before the channels, and would silently take the other order too."""

    def __init__(self):
        super().__init__()
        self.patches = nn.Conv2d(3, 8, 4, 4)
        self.block = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.times = torch.randn(3, 1, 8)

    def forward(self, clips):
        tokens = self.patches(clips.flatten(0, 1)).flatten(2).mT.unflatten(0, (-1, 3)) + self.times
        tokens = self.block(tokens.flatten(1, 2))
        return {"tokens": tokens, "first": tokens[:, 0]}


@pytest.mark.parametrize("output", ["tokens", lambda output: output["first"]], ids=["key", "function"])
def test_layout_colours_and_sampling_are_recorded(output):
    view = {"channels": "bgr", "stride": 2, "clips": 3}
    spec = replace(SPEC, input_axes="btchw", frames=3, crop=(8, 12), mean=0.25, view=view, output=output)
    found = inspect(reelmark.export(Tokens().requires_grad_(False), "a/-odd $name=1.pt2", spec).absolute())
    assert found["config"]["input_axes"] == "btchw"
    assert found["default_view"].items() >= {**view, "frames": 3, "crop": [8, 12], "mean": [0.25] * 3}.items()


def test_one_of_several_outputs_is_not_guessed():
    with pytest.raises(reelmark.ReelmarkError, match=r"keys \['tokens', 'first'\]"):
        reelmark.export(Tokens(), "mine.pt2", replace(SPEC, input_axes="btchw", frames=3))


class EachFrame(nn.Module):
    def __init__(self, image_model):
        super().__init__()
        self.image_model = image_model

    def forward(self, clips):
        return torch.stack([self.image_model(frame).mean((2, 3)) for frame in clips.unbind(2)]).mean(0)


def test_an_image_model_in_16_bits(job):
    module = nn.Sequential(nn.Conv2d(3, 5, 3), nn.GELU()).bfloat16()
    reelmark.export(module, "image.pt2", replace(SPEC, input_axes="bchw"))
    assert module[0].weight.dtype == torch.bfloat16
    assert_same_features(job, EachFrame(module.float()), "--model=mine=image.pt2")


def test_wrappers_leave_no_trace(job, process_group):
    inner = network()
    inner[0] = torch.compile(inner[0])
    reelmark.export(torch.compile(nn.parallel.DistributedDataParallel(inner)), "mine.pt2", SPEC)
    assert torch.export.load("mine.pt2").state_dict.keys() == network().state_dict().keys()
    assert_same_features(job, network(), "--model=mine=mine.pt2")


def test_a_sharded_module_is_refused(process_group):
    from torch.distributed.fsdp import fully_shard

    with pytest.raises(reelmark.ReelmarkError, match="FSDP"):
        reelmark.export(fully_shard(network()), "mine.pt2", SPEC)


def random_states():
    return random.getstate(), np.random.get_state()[2], torch.get_rng_state().tolist()


def draw_from_each(_module, _inputs):
    random.random(), np.random.rand()
    if not torch.compiler.is_exporting():
        torch.rand(1)


def test_the_module_and_the_process_are_left_as_they_were():
    module = network()
    module[1].eval()
    module[0].bias.requires_grad_(False)
    module.register_forward_pre_hook(draw_from_each)
    module.last_output = module(torch.ones(2, 3, 4, 16, 16))  # deepcopy refuses such a tensor.
    module.last_output.sum().backward()
    weights, states = copy.deepcopy(module.state_dict()), random_states()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.inference_mode(), torch.autocast("cpu"):
            reelmark.export(module, "mine.pt2", SPEC, trainable=True)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
    assert random_states() == states
    assert [part.training for part in module] == [True, False, True, True, True, True]
    assert [weight.grad is not None for weight in module[0].parameters()] == [True, False]
    torch.testing.assert_close(module.state_dict(), weights, rtol=0, atol=0)
    module(torch.ones(2, 3, 4, 16, 16))
    assert any("dropout and stochastic depth" in text for text in inspect("mine.pt2")["assumed"])


class Altered(nn.Module):
    def __init__(self, alter):
        super().__init__()
        self.network, self.alter = network(), alter

    def forward(self, clips):
        return self.alter(self, self.network(clips))


@pytest.mark.parametrize(
    "alter, message",
    [
        (lambda module, x: x * 1.002 if module.training else x, "away from the module's"),
        (lambda module, x: x - x.mean(0), "away from the module's"),
        (lambda module, x: x + torch.randn_like(x), "randn_like"),
    ],
    ids=["mode", "batch", "operator"],
)
def test_a_graph_that_is_not_the_module_replaces_nothing(alter, message):
    file = Path("models/mine.pt2")
    file.parent.mkdir()
    file.write_text("earlier")
    with pytest.raises(reelmark.ReelmarkError, match=message):
        reelmark.export(Altered(alter), file, SPEC, trainable=True)
    assert list(file.parent.iterdir()) == [file]
    assert file.read_text() == "earlier"


def test_a_forward_that_holds_on_to_the_original_is_refused():
    module = network()
    forward = module.forward
    module.forward = lambda clips: forward(clips)
    with pytest.raises(reelmark.ReelmarkError, match="still calls the original's Conv3d"):
        reelmark.export(module, "mine.pt2", SPEC)
    assert module[1].num_batches_tracked == 0


@pytest.mark.parametrize(
    "change, message",
    [({"view": {"strid": 2}}, "stride"), ({"view": {"resize": 8}}, "larger than resize"), ({"mean": 128}, "mean")],
)
def test_the_program_judges_the_view(change, message):
    with pytest.raises(reelmark.ReelmarkError, match=message):
        reelmark.export(network(), "mine.pt2", replace(SPEC, **change))


def test_an_output_function_may_not_bring_weights_of_its_own():
    head = nn.BatchNorm1d(8)
    with pytest.raises(reelmark.ReelmarkError, match="tensor of its own"):
        reelmark.export(network(), "mine.pt2", replace(SPEC, output=head))
    assert head.num_batches_tracked == 0


def test_an_averaged_model_is_exported(job):
    reelmark.export(torch.optim.swa_utils.AveragedModel(network()), "mine.pt2", SPEC)
    assert_same_features(job, network(), "--model=mine=mine.pt2")


def test_accelerates_autocast_is_left_out(job):
    reelmark.export(accelerate.Accelerator(mixed_precision="bf16", cpu=True).prepare(network()), "mine.pt2", SPEC)
    accelerate.state.AcceleratorState._reset_state(True)
    assert_same_features(job, network(), "--model=mine=mine.pt2")
