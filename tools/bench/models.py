"""A network alone, from bytes on the device to pooled features, beside the matrix rate and torch.compile."""

import math
import statistics
from typing import Any

import peers
import torch
from frames import normalised
from matrix import matrix_rate
from measure import (
    CORES,
    PRECISION,
    TOLERANCE,
    Bench,
    BenchError,
    disagreement,
    log,
    middle,
    print_table,
    ratios,
    spread,
)
from work import Network

# The frames and the side of one input.
INPUTS = {
    "videomae": (16, 224),
    "r2plus1d": (32, 112),
    "dinov2": (8, 224),
    "dinov2_base": (8, 224),
    "vjepa2": (16, 256),
}
NETWORKS = ["videomae", "r2plus1d", "dinov2_base", "vjepa2"]


def random_batch(bench: Bench, name: str) -> torch.Tensor:
    """Each input has a tint of its own, since an untrained network gives all plain noise much the same feature."""
    frames, side = (4, 32) if bench.size == "tiny" and name == "r2plus1d" else INPUTS[name]
    shape = (frames, side, side, 3)
    count = 2 if bench.size == "tiny" else peers.batch_size(bench.device, math.prod(shape))
    generator = torch.Generator().manual_seed(0)
    noise = torch.randint(128, (count, *shape), dtype=torch.uint8, generator=generator)
    return noise + torch.randint(128, (count, 1, 1, 1, 3), dtype=torch.uint8, generator=generator)


def features_of(result: dict[str, Any]) -> torch.Tensor:
    """From model_alone's JSON, which has null for NaN."""
    return torch.tensor([math.nan if value is None else value for value in result["features"]])


def measure(bench: Bench, name: str) -> dict[str, str]:
    tiny = bench.size == "tiny"
    seconds = 0.2 if tiny else 2
    with torch.device(bench.device):  # A CPU takes many seconds to draw a large network's weights.
        network = Network(name, 0, tiny)
    weights = network.save(bench.scratch / f"alone-{name}")
    pixels = random_batch(bench, name)
    pixels.numpy().tofile(weights / "pixels")
    threads = 1 if bench.device == "cuda" else len(CORES)
    settings = {"weights": weights, "pixels": weights / "pixels", "shape": list(pixels.shape), "threads": threads}

    # Ours comes first, so that its figures are on record if PyTorch's compiler fails or runs out of time.
    precision = PRECISION[bench.device]
    rounds = [
        bench.program("model_alone", seconds=seconds, precision=precision, **settings) for _ in range(bench.repeats)
    ]
    ours = [each["inputs_per_second"] for each in rounds]
    bench.record(f"{name}, Reelmark", statistics.median(ours), "inputs/s")
    bench.record(f"{name}, first batch", rounds[0]["first_batch_seconds"], "s")
    share = 100 * statistics.median(ours) * network.operations(pixels[0]) / matrix_rate(bench.device, tiny)
    bench.record(f"{name}, of the matrix rate", share, "%")

    example = pixels.to(bench.device)
    expected = torch.cat([network(normalised(part)) for part in example.split(4)]).cpu()
    difference = disagreement(features_of(rounds[0]).view(len(pixels), -1), expected)
    bench.record(f"{name}, distance from PyTorch's fp32 features", 100 * difference, "%")
    if not difference <= TOLERANCE[bench.device]:
        raise BenchError(f"{name}: our features differ from PyTorch's by {difference:.2g}")

    torch._dynamo.reset()
    engine = peers.Engine(peers.compiled_recipe(bench), [network], example, bench.device)
    theirs = [engine.inputs_per_second(seconds) for _ in ours]
    bench.record(f"{name}, torch.compile", statistics.median(theirs), "inputs/s")
    bench.record(f"{name}, against torch.compile", statistics.median(ratios(ours, theirs)), "times")
    return {
        "Network": name,
        "Batch": str(len(pixels)),
        "Reelmark": middle(ours),
        "Of the matrix rate": f"{share:.0f} %",
        "torch.compile (to compile)": f"{middle(theirs)} ({engine.preparation:.0f} s)",
        "Ratio": spread(ratios(ours, theirs)),
        "Features differ by": f"{difference:.1e}",
    }


def run(bench: Bench) -> None:
    rows = [measure(bench, name) for name in NETWORKS if name in (bench.cases or NETWORKS)]
    if rows:
        print_table(f"The model alone in {PRECISION[bench.device]}, in inputs a second", rows)
    else:
        log(f"no model alone is measured: its cases are {', '.join(NETWORKS)}")
