"""A network alone on one CPU thread, in fp32 and bf16, beside OpenVINO."""

import statistics
import sys
import time
import warnings
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from measure import Bench, BenchError, disagreement, log, middle, print_table, ratios, spread
from peers import FromBytes
from work import Network

from models import features_of, random_batch

NETWORKS = ["dinov2", "videomae", "r2plus1d"]
OPENVINO_TYPES = {"fp32": "f32", "bf16": "bf16"}
TOLERANCE = {"fp32": 1e-3, "bf16": 0.05}  # Of disagreement().


def import_openvino() -> ModuleType:
    """Importing it sends a usage event, unless its telemetry package cannot be imported."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    try:
        return import_module("openvino")
    except ImportError as error:
        raise BenchError(f"{error}; install tools/bench/requirements.txt") from error


def converted(openvino: ModuleType, network: Network, pixels: torch.Tensor) -> Any:
    """For one fixed shape, which is OpenVINO's fastest case."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Tracing warns of each shape that it fixes.
        return openvino.convert_model(
            FromBytes(network, "cpu", onednn=False), example_input=pixels, input=list(pixels.shape)
        )


def compiled(openvino: ModuleType, model: Any, precision: str, pixels: torch.Tensor) -> Callable[[], torch.Tensor]:
    settings = {
        "INFERENCE_NUM_THREADS": 1,
        "INFERENCE_PRECISION_HINT": OPENVINO_TYPES[precision],
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_CPU_PINNING": False,  # Our thread may also move to whichever core is free.
    }
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda: torch.from_numpy(request.infer([pixels.numpy()], share_inputs=True)[0])


def seconds_per_call(work: Callable[[], object], seconds: float) -> float:
    """As model_alone does it: one call to warm up, and then whole calls until the time is over."""
    work()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() < start + seconds:
        work()
        calls += 1
    return (time.perf_counter() - start) / calls


def measure(bench: Bench, openvino: ModuleType, name: str, precisions: list[str]) -> list[dict[str, str]]:
    tiny = bench.size == "tiny"
    seconds = 0.2 if tiny else 2
    network = Network(name, 0, tiny)
    weights = network.save(bench.scratch / f"precisions-{name}")
    pixels = random_batch(bench, name)[:1]
    pixels.numpy().tofile(weights / "pixels")
    settings = {"weights": weights, "pixels": weights / "pixels", "shape": list(pixels.shape), "threads": 1}
    expected = FromBytes(network, "cpu", onednn=False)(pixels)
    model = converted(openvino, network, pixels)

    rows = []
    for precision in precisions:
        peer = compiled(openvino, model, precision, pixels)
        ours, theirs = [], []
        for _ in range(bench.repeats):
            result = bench.program("model_alone", seconds=seconds, precision=precision, **settings)
            ours.append(1 / result["inputs_per_second"])
            theirs.append(seconds_per_call(peer, seconds))
        errors = [disagreement(features.view(1, -1), expected) for features in (features_of(result), peer())]
        if not all(error <= TOLERANCE[precision] for error in errors):
            raise BenchError(f"{name} in {precision}: our features and OpenVINO's differ from PyTorch's by {errors}")
        bench.record(f"{name} in {precision}, against OpenVINO", statistics.median(ratios(theirs, ours)), "times")
        rows.append(
            {
                "Network": name,
                "Precision": precision,
                "Reelmark": middle(ours),
                "OpenVINO": middle(theirs),
                "Ratio": spread(ratios(theirs, ours)),
                "Our error": f"{errors[0]:.1e}",
                "OpenVINO's error": f"{errors[1]:.1e}",
            }
        )
    return rows


def run(bench: Bench) -> None:
    names = [name for name in NETWORKS if name in (bench.cases or NETWORKS)]
    if bench.device != "cpu" or not names:
        log(f"OpenVINO is not measured: it needs --device cpu, and its cases are {', '.join(NETWORKS)}")
        return
    openvino = import_openvino()
    precisions = list(OPENVINO_TYPES)
    if "BF16" not in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        log("bf16 is not measured: this processor has no instructions for it")
        precisions.remove("bf16")
    rows = [row for name in names for row in measure(bench, openvino, name, precisions)]
    print_table(f"One thread beside OpenVINO {openvino.__version__.split('-')[0]}, in seconds an input", rows)
