"""The rate of a large matrix product, which is the most that a network could reach."""

import functools
from collections.abc import Callable

import torch
from measure import CORES, PRECISION, Bench, short, timed
from onednn import OneDnnLinear


@functools.cache
def matrix_rate(device: str, tiny: bool = False) -> float:
    """The best FLOP/s of a large product. On a CPU, of one core's, times the cores."""
    torch.set_num_threads(1)
    size, precision, units = (8192, torch.float16, 1) if device == "cuda" else (2048, torch.float32, len(CORES))
    size = 256 if tiny else size
    matrix = torch.randn(size, size, device=device, dtype=precision)
    products: list[Callable[[torch.Tensor], torch.Tensor]] = [matrix.matmul]
    if device == "cpu":
        products.append(OneDnnLinear(torch.nn.Linear(size, size)))

    def finished(product: Callable[[torch.Tensor], torch.Tensor]) -> float:
        return product(matrix)[0, 0].item()

    seconds = min(timed(functools.partial(finished, product))[0] for product in products * 12)
    return units * 2 * size**3 / seconds


def run(bench: Bench) -> None:
    rate = matrix_rate(bench.device, bench.size == "tiny") / 1e9
    bench.record("matrix rate", rate, "GFLOP/s")
    print(f"\nMatrix products in {PRECISION[bench.device]} run at {short(rate)} GFLOP/s", flush=True)
