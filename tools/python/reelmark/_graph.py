"""Traces a snapshot with torch.export, and checks what the program makes of the graph."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from ._errors import ReelmarkError
from ._features import Features, load_features
from ._program import Program
from ._spec import ModuleSpec

_FORMAT = 1


class _OnlyFrom(TorchFunctionMode):  # type: ignore[misc, unused-ignore]  # The linter has no PyTorch.
    """Refuses any tensor that does not come from `output`, since the graph would freeze it as it is now."""

    def __init__(self, output: Any) -> None:
        super().__init__()
        self._known = tree_leaves([output, getattr(output, "__dict__", None)])

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for value in tree_leaves([args, kwargs]):
            if isinstance(value, torch.Tensor) and not any(value is known for known in self._known):
                raise ReelmarkError(
                    "ModuleSpec's output uses weights or another tensor of its own, and may only pick from what the "
                    "module gives; put that step in the forward of a module that wraps yours"
                )
        result = func(*args, **(kwargs or {}))
        self._known += tree_leaves(result)
        return result


def _pick_feature(spec: ModuleSpec, output: Any) -> torch.Tensor:
    if spec.output is not None:
        output = spec.output(output) if callable(spec.output) else output[spec.output]
    if not isinstance(output, torch.Tensor):
        keys = f" with the keys {list(output)}" if isinstance(output, Mapping) else ""
        raise ReelmarkError(
            f"the module gives a {type(output).__name__}{keys}, and a feature is one tensor; "
            "pick it with ModuleSpec's output"
        )
    return output


def _view_of(spec: ModuleSpec) -> dict[str, Any]:
    view = {**spec.view, "frames": spec.frames, "crop": spec.crop, "mean": spec.mean, "std": spec.std}
    return {key: np.asarray(value).tolist() for key, value in view.items()}


def _draw_clips(spec: ModuleSpec) -> NDArray[np.uint8]:
    """Three clips, as [clip, frame, row, column, colour]. Clips, frames and colours differ in their means too."""
    height, width = np.broadcast_to(spec.crop, 2)
    random = np.random.default_rng(0)
    tints = random.integers(0, 96, (3, 1, 1, 1, 3)) + random.integers(0, 64, (3, spec.frames, 1, 1, 3))
    return (tints + random.integers(0, 96, (3, spec.frames, height, width, 3))).astype(np.uint8)


def _as_input(clips: NDArray[np.uint8], spec: ModuleSpec) -> torch.Tensor:
    """What the user's own loader would give the module. It shares no code with the program, which it checks."""
    pixels = clips[..., ::-1] if spec.view.get("channels") == "bgr" else clips
    values = (pixels / 255 - np.asarray(spec.mean)) / np.asarray(spec.std)
    if "t" in spec.input_axes:
        values = np.einsum(f"bthwc->{spec.input_axes}", values)
    else:
        values = np.einsum(f"bhwc->{spec.input_axes}", np.concatenate(values))
    return torch.from_numpy(np.ascontiguousarray(values, np.float32))


def _save(twin: nn.Module, example: torch.Tensor, spec: ModuleSpec, file: Path) -> None:
    shapes = torch.export.ShapesCollection()  # Unlike a tuple, it also fits forward(*args).
    shapes[example] = {0: torch.export.Dim.AUTO}
    with twin.register_forward_hook(lambda _module, _inputs, output: _pick_feature(spec, output)):
        graph = torch.export.export(twin, (example,), dynamic_shapes=shapes)
    # The file needs neither, and the traces name the user's folders.
    graph.example_inputs = None
    for node in graph.graph.nodes:
        node.meta.pop("stack_trace", None)
    network = {"view": _view_of(spec), "config": {"input_axes": spec.input_axes, "output_axes": spec.output_axes}}
    extras = {"reelmark_format": str(_FORMAT), "reelmark.network": json.dumps(network)}
    torch.export.save(graph, file, extra_files=extras)


def _extract(program: Program, file: Path, clips: NDArray[np.uint8], spec: ModuleSpec) -> Features:
    """The program's features of the clips, which it reads as folders of lossless frames."""
    folder = file.parent
    for index, clip in enumerate(clips):
        (folder / str(index)).mkdir()
        for time, frame in enumerate(clip):
            Image.fromarray(frame).save(folder / str(index) / f"{time}.png", compress_level=0)
    (folder / "clips.csv").write_text("path,label\n" + "".join(f"{index},any\n" for index in range(len(clips))))
    # The colours and the axes must come from the file. The second view only has its keys checked.
    (folder / "check.toml").write_text(
        f'models.module = {{weights = "{file.name}", batch_size = {len(clips)}}}\n'
        'datasets.clips = {format = "csv", annotations = "clips.csv", frame_rate = 30}\n'
    )
    views = {
        "views.exact": {"spread": "endpoints", "resize": clips.shape[2:4], "clips": 1, "crops": 1},
        "views.spec": {**_view_of(spec), "clips": 1, "crops": 1},
    }
    flags = {"set": views, "device": "cpu", "out": folder, "cache": folder / "cache"}
    program.run("extract", [folder / "check.toml"], flags)
    return load_features(folder / "features/module/clips.exact.h5")


def _require_agreement(output: NDArray[np.float32], computed: Features) -> None:
    """`output` is the module's, for the first two clips."""
    channels = computed.recipe["config"]["output_axes"].index("c")
    expected = np.moveaxis(output, channels, -1).reshape(2, -1, output.shape[channels]).mean(1, dtype=np.float64)
    error = np.linalg.norm(computed.features[:2, 0] - expected, axis=1).max()
    # An untrained network gives all clips much the same feature, so its length alone would be too lax a scale.
    spread, length = np.linalg.norm(expected[0] - expected[1]), np.linalg.norm(expected[0])
    if not error <= 1e-3 * spread + 2e-5 * length:
        raise ReelmarkError(
            f"Reelmark's feature of a test clip is {error:.3g} away from the module's, where two clips' are "
            f"{spread:.3g} apart; look for code that depends on the batch, on earlier calls or on self.training"
        )


def write_checked(program: Program, twin: nn.Module, spec: ModuleSpec, folder: Path, *, trainable: bool) -> Path:
    """Writes a snapshot's graph to an empty folder, which it also uses for the check, and returns the file."""
    file = folder / "module.pt2"
    clips = _draw_clips(spec)
    example = _as_input(clips[:2], spec)
    with torch.no_grad():
        whole = twin(example.clone())
        with _OnlyFrom(whole):
            feature = _pick_feature(spec, whole)
    output = feature.float().numpy(force=True)
    twin.train(trainable)
    _save(twin, example, spec, file)
    _require_agreement(output, _extract(program, file, clips, spec))
    return file
