"""Preparing requests beside a Python client, and the rate and memory against a server that takes its time."""

import base64
import io
import json
import multiprocessing
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import torch
from frames import DECODERS, installed_decoders
from measure import CORES, Bench, BenchError, Run, document, middle, print_table, ratios, short, spread, timed
from PIL import Image

REPLY = json.dumps({"choices": [{"message": {"content": "A"}}]}).encode()


class Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def serving(delay: float) -> Iterator[int]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            time.sleep(delay)
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(REPLY), REPLY))

    with Server(("127.0.0.1", 0), Handler) as server:
        process = multiprocessing.Process(target=server.serve_forever)
        process.start()
        try:
            yield server.server_port
        finally:
            process.terminate()


def write_set(bench: Bench, videos: int, seconds: int, height: int, questions: int = 1) -> Path:
    """As BenchCheck stores videos: H.264 at 2 frames a second. A trailing box makes each copy another file."""
    folder = bench.scratch / f"set-{videos}-{seconds}-{height}"
    folder.mkdir()
    source = bench.video("*1080p*")
    short_clip, first = folder / "clip.mp4", folder / "first.mp4"
    filters = f"setpts=N/2/TB,scale=-2:{height}"
    ffmpeg = ["ffmpeg", "-v", "error"]
    subprocess.run([*ffmpeg, "-i", source, "-an", "-vf", filters, "-r", "2", "-c:v", "libx264", short_clip], check=True)
    frames = ["-frames:v", str(2 * seconds), "-c:v", "libx264"]
    subprocess.run([*ffmpeg, "-stream_loop", "-1", "-i", short_clip, *frames, first], check=True)
    with (folder / "items.jsonl").open("w") as lines:
        for video in range(videos):
            (folder / f"{video}.mp4").write_bytes(first.read_bytes() + b"\0\0\0\x0cfree" + video.to_bytes(4))
            for question in range(questions):
                item = {"item_id": f"{video}-{question}", "video": f"{video}.mp4", "duration_s": seconds}
                print(json.dumps(item | {"question": f"{question}?", "options": [0, 1], "answer_idx": 0}), file=lines)
    return folder


def reelmark(bench: Bench, folder: Path, port: int, concurrency: int) -> Run:
    job = document(
        models={"mock": {"endpoint": f"http://127.0.0.1:{port}", "concurrency": concurrency}},
        datasets={"set": {"format": "benchcheck", "annotations": folder / "items.jsonl"}},
        evaluations={"e": {"task": "benchcheck", "blind": False}},
    )
    return bench.reelmark("run", job, "--device", "cpu")


def ask(decoder: str, port: int, video: Path) -> int:
    torch.set_num_threads(1)
    parts = []
    for frame in DECODERS[decoder](video, lambda count, _: list(range(0, count, 2))).numpy():
        height, width = frame.shape[:2]
        jpeg = io.BytesIO()
        small = Image.fromarray(frame).resize((round(width * 224 / height), 224), Image.Resampling.BICUBIC)
        small.save(jpeg, "JPEG", quality=85)
        url = "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
        parts.append({"type": "image_url", "image_url": {"url": url}})
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("POST", "/v1/chat/completions", json.dumps({"messages": [{"role": "user", "content": parts}]}))
    connection.getresponse().read()
    return len(parts)


def preparing(bench: Bench, videos: int, seconds: int, height: int) -> dict[str, str]:
    folder = write_set(bench, videos, seconds, height)
    files = [folder / f"{video}.mp4" for video in range(videos)]
    with serving(0) as port, multiprocessing.Pool(len(CORES)) as pool:

        def python(decoder: str, some: list[Path]) -> float:
            took, frames = timed(lambda: pool.map(partial(ask, decoder, port), some, chunksize=1))
            if set(frames) != {seconds}:
                raise BenchError(f"asking: {decoder} gave {set(frames)} frames, not {seconds}")
            return took

        trials = {name: min(python(name, files[: len(CORES)]) for _ in range(2)) for name in installed_decoders()}
        best = min(trials, key=trials.__getitem__)
        ours, theirs = [], []
        for _ in range(bench.repeats):
            done = reelmark(bench, folder, port, 8)
            if done.results()["results"][0]["scorer"]["counts"]["frames"] != videos * seconds:
                raise BenchError("asking: Reelmark sent other frames")
            ours.append(videos * seconds / done.phases["asking"])
            theirs.append(videos * seconds / python(best, files))
    return {
        "Videos": f"{videos} of {seconds} s at {height}p",
        "Reelmark": middle(ours),
        "Python": f"{middle(theirs)} ({best})",
        "Ratio": spread(ratios(ours, theirs)),
    }


def waiting(bench: Bench, folder: Path, delay: float, concurrency: int) -> dict[str, str]:
    with serving(delay) as port:
        runs = [reelmark(bench, folder, port, concurrency) for _ in range(bench.repeats)]
    row = runs[0].results()["results"][0]
    requests = row["counts"]["scored"]
    return {
        "Requests": f"{requests} of {row['scorer']['counts']['frames'] // requests} frames",
        "Delay, s": str(delay),
        "Concurrency": str(concurrency),
        "Of the allowed rate, %": spread(100 * requests * delay / concurrency / run.phases["asking"] for run in runs),
        "Peak, MB": short(max(run.megabytes for run in runs)),
    }


def run(bench: Bench) -> None:
    rows = [preparing(bench, 4, 512, 360), preparing(bench, 24, 30, 720)]
    print_table("Frames a second, from video files to sent requests", rows)
    rows = [
        waiting(bench, write_set(bench, 240, 10, 360, questions=4), 0.5, 16),
        waiting(bench, write_set(bench, 16, 512, 360), 8, 8),
    ]
    print_table("Against a server with a fixed delay", rows)
