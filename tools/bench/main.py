"""Measures Reelmark beside its peers, on the same files, weights and cores, and prints Markdown tables."""

import argparse
import ctypes
import os
import sys
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

PARTS = [
    "matrix",
    "models",
    "precisions",
    "extraction",
    "episodes",
    "tokens",
    "linear",
    "sklearn_probe",
    "attentive",
    "finetuning",
    "copies",
    "annotations",
    "loading",
    "scoring",
    "asking",
    "scaling",
    "dispatch",
    "file_system",
]


def lend_ffmpeg() -> None:
    """torchcodec brings no FFmpeg. The whole folder cannot go on the search path: it has another LibTorch."""
    if "REELMARK_PREFIX" in os.environ and find_spec("torchcodec"):
        ctypes.CDLL(str(Path(os.environ["REELMARK_PREFIX"], "lib/libavdevice.so")))


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/benchmark", description=__doc__)
    parser.add_argument(
        "videos",
        type=Path,
        nargs="?",
        help="a folder with files named ucf101*, kinetics*, ssv2* and *1080p* (default: made-up videos)",
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: cuda if PyTorch sees a GPU")
    parser.add_argument("--only", action="append", choices=PARTS, help="a part to run; repeatable")
    parser.add_argument("--case", action="append", help="a case or a matcher to run; repeatable")
    parser.add_argument("--repeats", type=int, default=3, help="rounds, in which the sides take turns (default: 3)")
    parser.add_argument(
        "--size",
        choices=["full", "medium", "quick", "tiny"],
        default="full",
        help="medium tries one PyTorch recipe; quick also skips the stock side and the ceilings; tiny also shrinks "
        "the networks, to test this tool",
    )
    parser.add_argument("--figures", type=Path, help="a file to append the main figures to, as JSON lines")
    options = parser.parse_args()

    lend_ffmpeg()
    import torch
    from measure import Bench, BenchError

    torch.set_grad_enabled(False)
    with tempfile.TemporaryDirectory() as scratch:
        if options.size == "full":
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{scratch}/compiled"  # Or compile times would be a cache's.
        bench = Bench(
            videos=options.videos and options.videos.resolve(),
            scratch=Path(scratch),
            device=options.device or ("cuda" if torch.cuda.is_available() else "cpu"),
            repeats=max(1, options.repeats),
            cases=options.case or [],
            size=options.size,
            figures=options.figures,
        )
        if bench.device == "cuda" and not torch.cuda.is_available():
            print(f"tools/benchmark: PyTorch {torch.__version__} sees no GPU", file=sys.stderr)
            return 1
        print(f"{bench.hardware()}; PyTorch {torch.__version__}; median (least to most) of {bench.repeats} rounds")
        try:
            for part in options.only or PARTS:
                import_module(part).run(bench)
        except BenchError as error:
            print(f"tools/benchmark: {error}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
