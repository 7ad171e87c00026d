"""Writes tests/fixtures: small inputs, with what other people's code makes of them.

Needs torch, torchvision, transformers, safetensors, scikit-learn, h5py, Pillow and OpenCV.
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import cv2
import h5py
import numpy as np
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn
from torchvision.models.video import resnet

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures"
MODELS = FIXTURES / "models"
MEAN = torch.tensor([0.485, 0.456, 0.406])
STD = torch.tensor([0.229, 0.224, 0.225])

# Takes normalised clips, [batch, frames, height, width, 3], and gives [batch, D].
Network = Callable[[Tensor], Tensor]


def disturb(model: nn.Module) -> None:
    """Moves every parameter and buffer, so that none can be ignored without a test failing."""
    for name, tensor in model.state_dict().items():
        if name.endswith("running_var"):
            tensor.uniform_(0.5, 1.5)
        elif tensor.is_floating_point():
            is_matrix = tensor.dim() > 1 and name.endswith("weight")
            tensor.add_(torch.randn_like(tensor) * (tensor[0].numel() ** -0.5 if is_matrix else 0.2))
    model.eval()


def write_frames() -> list[Image.Image]:
    """Twelve frames of moving colour waves with noise, so that filters and crops tell apart."""
    random = np.random.default_rng(0)
    y, x = np.mgrid[:37, :53]
    frames = []
    (FIXTURES / "frames").mkdir(exist_ok=True)
    for time in range(12):
        waves = [np.sin(x / (3 + channel) + y / (7 - channel) - time / 2) for channel in range(3)]
        pixels = 128 + 90 * np.stack(waves, -1) + random.integers(-1, 2, (37, 53, 1)) * 40
        frames.append(Image.fromarray((pixels // 8 * 8).clip(0, 255).astype(np.uint8)))
        frames[-1].save(FIXTURES / "frames" / f"{time + 1}.png", optimize=True)
    return frames


def write_resized(frame: Image.Image) -> None:
    (FIXTURES / "resized").mkdir(exist_ok=True)
    filters = {
        "bilinear": (Image.Resampling.BILINEAR, cv2.INTER_LINEAR),
        "bicubic": (Image.Resampling.BICUBIC, cv2.INTER_CUBIC),
    }
    for name, (pillow, opencv) in filters.items():
        for height, width in [(11, 16), (37, 20), (45, 64)]:
            stem = FIXTURES / "resized" / f"{name}-{height}x{width}"
            Path(f"{stem}-pillow.rgb").write_bytes(frame.resize((width, height), pillow).tobytes())
            resized = cv2.resize(np.asarray(frame), (width, height), interpolation=opencv)
            Path(f"{stem}-opencv.rgb").write_bytes(resized.tobytes())


def r2plus1d() -> Network:
    """torchvision's blocks, narrowed to keep the file small."""
    model = resnet.r2plus1d_18(num_classes=3)
    for index, (inputs, outputs) in {0: (3, 5), 3: (5, 4)}.items():
        wide = model.stem[index]
        model.stem[index] = nn.Conv3d(inputs, outputs, wide.kernel_size, wide.stride, wide.padding, bias=False)
        model.stem[index + 1] = nn.BatchNorm3d(outputs)
    model.inplanes = 4
    for layer, width in enumerate([4, 6, 8, 12], start=1):
        blocks = model._make_layer(resnet.BasicBlock, resnet.Conv2Plus1D, width, 2, 1 if layer == 1 else 2)
        setattr(model, f"layer{layer}", blocks)
    model.fc = nn.Linear(12, 3)
    disturb(model)
    (MODELS / "r2plus1d").mkdir()
    save_file(model.state_dict(), MODELS / "r2plus1d" / "model.safetensors")
    model.fc = nn.Identity()
    return lambda clips: model(clips.permute(0, 4, 1, 2, 3))


def videomae_config(mean_pooling: bool) -> transformers.VideoMAEConfig:
    return transformers.VideoMAEConfig(
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=24,
        patch_size=8,
        image_size=24,
        num_frames=4,
        use_mean_pooling=mean_pooling,
        decoder_hidden_size=8,
        decoder_num_hidden_layers=1,
        decoder_num_attention_heads=1,
        decoder_intermediate_size=8,
    )


def classifier_input(model: nn.Module) -> Network:
    model.classifier = nn.Identity()
    return lambda clips: model.eval()(clips.permute(0, 1, 4, 2, 3)).logits


def videomae(name: str, mean_pooling: bool) -> Network:
    model = transformers.VideoMAEForVideoClassification(videomae_config(mean_pooling))
    disturb(model)
    model.save_pretrained(MODELS / name)
    return classifier_input(transformers.VideoMAEForVideoClassification.from_pretrained(MODELS / name))


def videomae_pretrained() -> Network:
    """An autoencoder, loaded as it would be for finetuning."""
    model = transformers.VideoMAEForPreTraining(videomae_config(False))
    disturb(model)
    folder = MODELS / "videomae_pretrained"
    model.save_pretrained(folder)
    return classifier_input(transformers.VideoMAEForVideoClassification.from_pretrained(folder, use_mean_pooling=True))


def videomae_authors() -> Network:
    """The weights of `videomae` under the authors' keys. Their norms all have an epsilon of 1e-6."""
    renames = {
        "videomae.embeddings.patch_embeddings.projection": "patch_embed.proj",
        "videomae.encoder.layer": "blocks",
        "attention.attention": "attn",
        "attention.output.dense": "attn.proj",
        "layernorm_before": "norm1",
        "layernorm_after": "norm2",
        "intermediate.dense": "mlp.fc1",
        "output.dense": "mlp.fc2",
        "classifier": "head",
    }
    tensors = {}
    for key, tensor in load_file(MODELS / "videomae" / "model.safetensors").items():
        for old, new in renames.items():
            key = key.replace(old, new)
        tensors[f"module.{key}"] = tensor
    for block in ["module.blocks.0.attn", "module.blocks.1.attn"]:
        parts = [tensors.pop(f"{block}.{part}.weight") for part in ["query", "key", "value"]]
        tensors[f"{block}.qkv.weight"] = torch.cat(parts)
    (MODELS / "videomae_authors").mkdir()
    save_file(tensors, MODELS / "videomae_authors" / "model.safetensors")
    model = transformers.VideoMAEForVideoClassification.from_pretrained(MODELS / "videomae", layer_norm_eps=1e-6)
    model.fc_norm.eps = 1e-6
    return classifier_input(model)


def dinov2(name: str, swiglu: bool) -> Network:
    """The stored position table is for another size than the clips', so it has to be resized."""
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=2, num_attention_heads=2, patch_size=7, image_size=35, use_swiglu_ffn=swiglu
    )
    whole = transformers.Dinov2ForImageClassification(config) if swiglu else transformers.Dinov2Model(config)
    disturb(whole)
    whole.save_pretrained(MODELS / name, max_shard_size="20KB" if swiglu else "1GB")

    def network(clips: Tensor) -> Tensor:
        tokens = whole.base_model(clips.flatten(0, 1).permute(0, 3, 1, 2)).pooler_output
        return tokens.unflatten(0, clips.shape[:2]).mean(1)

    return network


def view_of(frames: list[Image.Image]) -> Tensor:
    """frames = 4, stride = 2, clips = 2, crops = 3, resize = 28, crop = 24, antialiased bilinear."""
    resized = np.stack([frame.resize((40, 28), Image.Resampling.BILINEAR) for frame in frames])
    video = (torch.from_numpy(resized) / 255 - MEAN) / STD
    clips = [video[[0, 2, 4, 6]], video[[4, 6, 8, 10]]]
    return torch.stack([clip[:, 2:26, left : left + 24] for clip in clips for left in [0, 8, 16]])


def write_models(frames: list[Image.Image]) -> None:
    shutil.rmtree(MODELS, ignore_errors=True)
    MODELS.mkdir()
    networks = {
        "r2plus1d": r2plus1d(),
        "videomae": videomae("videomae", mean_pooling=True),
        "videomae_first_token": videomae("videomae_first_token", mean_pooling=False),
        "videomae_pretrained": videomae_pretrained(),
        "videomae_authors": videomae_authors(),
        "dinov2": dinov2("dinov2", swiglu=False),
        "dinov2_swiglu": dinov2("dinov2_swiglu", swiglu=True),
    }
    clips = view_of(frames)
    save_file({"clips": clips[:2].contiguous()}, MODELS / "clips.safetensors")
    expected = {name: network(clips).double().numpy().round(7).tolist() for name, network in networks.items()}
    (MODELS / "expected.json").write_text(json.dumps(expected) + "\n")


def write_probe(name: str, features: np.ndarray, labels: np.ndarray, train: int) -> float:
    """Writes a feature file as h5py users do, and returns the best test accuracy of any scikit-learn setting."""
    stored = features.astype(np.float16)
    with h5py.File(FIXTURES / "probes" / f"{name}.h5", "w") as file:
        file["features"] = stored
        file["labels"] = labels.astype(np.int8)
        file["ids"] = np.arange(len(labels)).astype("S4")
        file["split"] = np.array([b"train"] * train + [b"test"] * (len(labels) - train))
    best = 0.0
    for scaled in [True, False]:
        inputs = StandardScaler(with_std=scaled).fit(stored[:train].astype(float)).transform(stored.astype(float))
        for inverse_strength in 10.0 ** np.arange(-4, 4):
            head = LogisticRegression(C=inverse_strength, max_iter=5000).fit(inputs[:train], labels[:train])
            best = max(best, head.score(inputs[train:], labels[train:]))
    return best


def write_probes() -> None:
    (FIXTURES / "probes").mkdir(exist_ok=True)
    random = np.random.default_rng(1)
    labels = np.arange(3000) % 8
    signal = random.normal(size=(8, 24))[labels] * 0.5 + random.normal(size=(3000, 24))
    nuisance = random.normal(size=(3000, 4)) @ random.normal(size=(4, 24)) * 4
    # Ordered bins of one direction: separable, but only by large weights.
    points = random.normal(size=(4000, 4))
    bins = np.argsort(np.argsort(points.sum(1))) // 400
    accuracies = {
        "narrow": write_probe("narrow", points, bins, 2500),
        "uneven": write_probe("uneven", signal * np.geomspace(0.3, 30, 24) + 100, labels, 1000),
        "correlated": write_probe("correlated", signal + nuisance, labels, 1000),
    }
    (FIXTURES / "probes" / "expected.json").write_text(json.dumps(accuracies) + "\n")


def main() -> None:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    frames = write_frames()
    write_resized(frames[0])
    write_models(frames)
    write_probes()


if __name__ == "__main__":
    main()
