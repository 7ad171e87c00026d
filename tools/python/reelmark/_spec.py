from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class ModuleSpec:
    """What a live module takes and gives. A wrong guess at its input would give a wrong score, so none is made.

    Attributes:
        input_axes: The order of batch, channels, time, height and width. Without `t` it is an image model.
        frames: The number of frames in a clip. An image model sees each by itself, and their features are averaged.
        crop: The side of the input in pixels, or its height and width.
        mean: What the module expects to have been subtracted from pixels in 0..1, as one number or three.
        std: What it expects them to have been divided by after that.
        view: Any other keys of a view, such as `{"stride": 4, "resize": 224, "channels": "bgr"}`.
        output: Picks the feature from what the module returns: a key, an index, or a function of the output.
        output_axes: The feature's axes, such as "btc", where Reelmark cannot find them.
    """

    input_axes: Literal["bcthw", "btchw", "bthwc", "bchw", "bhwc"]
    frames: int
    crop: int | tuple[int, int]
    mean: float | Sequence[float]
    std: float | Sequence[float]
    view: Mapping[str, Any] = field(default_factory=dict)
    output: str | int | Callable[[Any], Any] | None = None
    output_axes: str | None = None

    def __post_init__(self) -> None:
        if sorted(self.input_axes) not in (sorted("bcthw"), sorted("bchw")) or self.input_axes[0] != "b":
            raise ValueError(f"input_axes is {self.input_axes!r}; expected letters such as 'bcthw' or 'bchw'")
        if repeated := sorted(self.view.keys() & {"frames", "crop", "mean", "std"}):
            raise ValueError(f"view has {', '.join(repeated)}; give that to ModuleSpec itself")
