"""How file-system calls and bytes follow the ranks and the data. strace counts them, and nothing is timed."""

import random
import re
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from measure import Bench, BenchError, document, print_table, short
from scaling import CPU, TINY

MODEL = TINY | {"frames": 2, "resize": 32, "crop": 32}
CLASSES = 10
SEGMENT_FRAMES = 8
FRAME_RATE = 25
TRACED = "%file,fstat,getdents64,read,pread64,write,writev,pwrite64,fsync"
MOVES_BYTES = ("getdents64", "read", "pread64", "write", "writev", "pwrite64")
CALL = re.compile(r"(\w+)\((.*)\) += (-?\d+)")


@dataclass(frozen=True)
class Size:
    ranks: int
    videos: int
    checkpoints: int
    saves: int = 1


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    bytes: int


@dataclass(frozen=True)
class Need:
    name: str
    of: Callable[[Size], int]


@dataclass(frozen=True)
class Count:
    title: str
    names: str  # A pattern for the calls' names, and one for their paths.
    paths: str
    need: Need
    in_bytes: bool = False

    def of(self, calls: list[Call]) -> float:
        names, paths = re.compile(self.names), re.compile(self.paths)
        own = [call for call in calls if names.fullmatch(call.name) and paths.search(call.arguments)]
        return sum(call.bytes for call in own) / 1e6 if self.in_bytes else len(own)


# A sweep of a quarter of an hour, which saves every minute.
TARGET = Size(ranks=512, videos=250_000, checkpoints=50, saves=15)

VIDEOS = Need("videos", lambda size: size.videos)
FEATURES = Need("videos × checkpoints", lambda size: size.videos * size.checkpoints)
SHARDS = Need("max(ranks, checkpoints) × saves", lambda size: max(size.ranks, size.checkpoints) * size.saves)
MEMBERS = Need("ranks + checkpoints", lambda size: size.ranks + size.checkpoints)

SWEEP = [
    Count("Reads of the dataset's folders", "getdents64", "/videos", VIDEOS),
    Count("Calls on videos", ".*", r"/videos/.*\.avi", VIDEOS),
    Count("Shards written", "rename.*", r"/features/.*\.h5", SHARDS),
    Count("Opens of shards", "open.*", r"/features/.*\.h5", SHARDS),
    Count("Calls on the features' folders, less reads and writes", "(?!p?read|p?write).*", "/features/", SHARDS),
    Count("MB read from the features' folders", "p?read.*|getdents64", "/features/", FEATURES, in_bytes=True),
    Count("Calls on memos", ".*", "/identities", MEMBERS),
]
SEGMENTS = [
    Count("Calls on a folder of frames", ".*", "/frames", VIDEOS),
    Count("MB read from that folder", ".*", "/frames", VIDEOS, in_bytes=True),
    Count("Calls on an AVI file", ".*", r"/long\.avi", VIDEOS),
    Count("MB read from that file", ".*", r"/long\.avi", VIDEOS, in_bytes=True),
]


def trace(bench: Bench, command: str, size: Size, dataset: Path, **tables: object) -> list[Call]:
    """The calls of a first run on its dataset and its cache. It saves once, at its end."""
    folder = bench.scratch / f"trace-{time.monotonic_ns()}"
    folder.mkdir()
    launcher = ["strace", "-ff", "--seccomp-bpf", "-qq", "-y", "-s0", "-e", TRACED, "-o", str(folder / "calls")]
    launcher += f"mpirun -n {size.ranks} --bind-to none --oversubscribe --mca pml ob1 --mca btl self,sm".split()
    models = {f"m{seed}": MODEL | {"seed": seed} for seed in range(size.checkpoints)}
    job = document(shard_seconds=3600, models=models, **tables)
    bench.reelmark(command, job, *CPU, "--threads", "1", cache=str(folder / "cache"), launcher=launcher)
    lines = (line for file in folder.glob("calls.*") for line in file.read_text(errors="replace").splitlines())
    found = (CALL.match(line) for line in lines if str(dataset) in line or str(folder) in line)
    return [Call(call[1], call[2], max(0, int(call[3])) if call[1] in MOVES_BYTES else 0) for call in found if call]


def sweep(bench: Bench, size: Size) -> list[Call]:
    """k-NN on one-frame videos in UCF-101's layout, which are found by walking their tree."""
    folder = bench.scratch / f"tree-{size.ranks}-{size.videos}"
    lists: dict[str, list[str]] = {"trainlist01.txt": [], "testlist01.txt": []}
    for number in range(size.videos):
        name = f"c{number % CLASSES}/v_c{number % CLASSES}_g{number:02}_c01.avi"
        video = folder / "videos" / name
        video.parent.mkdir(parents=True, exist_ok=True)
        video.write_bytes(b"YUV4MPEG2 W32 H32 F25:1 C420\nFRAME\n" + random.randbytes(32 * 48))
        lists["trainlist01.txt" if number < size.videos * 3 // 4 else "testlist01.txt"].append(name)
    lists["classInd.txt"] = [f"{label + 1} c{label}" for label in range(CLASSES)]
    for name, lines in lists.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    dataset = {"format": "ucf101", "annotations": folder, "videos": folder / "videos"}
    return trace(bench, "run", size, folder, datasets={"d": dataset}, evaluations={"e": {"task": "knn"}})


def segments(bench: Bench, size: Size) -> list[Call]:
    """All the segments of one recording, both as a folder of frames and as an AVI file."""
    folder = bench.scratch / f"recording-{size.ranks}-{size.videos}"
    (folder / "frames").mkdir(parents=True)
    seconds = SEGMENT_FRAMES / FRAME_RATE
    source = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", f"testsrc2=s=160x120:r={FRAME_RATE}"]
    for output in (["frames/%06d.jpg"], ["-c:v", "mpeg4", "-q:v", "4", "long.avi"]):
        subprocess.run([*source, "-frames:v", str(size.videos * SEGMENT_FRAMES), *output], cwd=folder, check=True)
    rows = [
        f"{path},a,test,{number * seconds:.2f},{(number + 1) * seconds:.2f}\n"
        for path in ("frames", "long.avi")
        for number in range(size.videos)
    ]
    (folder / "list.csv").write_text("path,label,split,start,end\n" + "".join(rows))
    time.sleep(3)  # Reelmark does not rely on the times of frames that were written a moment ago.
    dataset = {"format": "csv", "annotations": folder / "list.csv", "frame_rate": FRAME_RATE}
    return trace(bench, "extract", size, folder, datasets={"d": dataset})


def table(counts: list[Count], traces: dict[Size, list[Call]]) -> list[dict[str, str]]:
    """A count is projected from the run in which it was highest for what the job needs."""
    rows = []
    for count in counts:
        found = {size: count.of(calls) for size, calls in traces.items()}
        rates = [value / count.need.of(size) for size, value in found.items()]
        row = {"Count": count.title}
        for size, value in found.items():
            row[f"{size.ranks} ranks, {size.videos:,}"] = short(value) if count.in_bytes else f"{value:,}"
        row["Should follow"] = count.need.name
        row["Excess"] = f"{max(rates) / rates[0]:.1f}"
        rows.append(row | {"Projected": f"{float(f'{max(rates) * count.need.of(TARGET):.2g}'):,.0f}"})
    return rows


def run(bench: Bench) -> None:
    if not shutil.which("strace"):
        raise BenchError("counting file-system calls needs strace")
    for case, counts, videos, checkpoints in ((sweep, SWEEP, 80, 8), (segments, SEGMENTS, 24, 1)):
        if bench.cases and case.__name__ not in bench.cases:
            continue
        sizes = [Size(2, videos, checkpoints), Size(16, videos, checkpoints), Size(2, 10 * videos, checkpoints)]
        print_table(
            f"File-system calls: {case.__name__}, by ranks and videos, with {checkpoints} of the {TARGET.checkpoints} "
            f"checkpoints, and projected to {TARGET.ranks} ranks, {TARGET.videos:,} videos and {TARGET.saves} saves",
            table(counts, {size: case(bench, size) for size in sizes}),
        )
