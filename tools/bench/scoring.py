"""The time to score made-up predictions of a full validation split's size."""

import json
import random
from pathlib import Path

from measure import BUILD, Bench, BenchError, print_table, run_measured, short, spread

rng = random.Random(0)


def near(values: list[float], reach: float) -> list[float]:
    return [round(value + rng.uniform(-reach, reach), 4) for value in values]


def box() -> list[float]:
    left, top = rng.uniform(0.05, 0.5), rng.uniform(0.05, 0.5)
    return near([left, top, left + 0.3, top + 0.3], 0.05)


def write_activitynet(truth: Path, predictions: Path) -> str:
    database, results = {}, {}
    for video in range(4926):
        labels = [f"Activity {(video + i) % 200}" for i in range(2)]
        segments = [near([40, 80], 15) for _ in range(1 + video % 2)]
        events = [{"label": labels[0], "segment": segment} for segment in segments]
        database[f"{video:011}"] = {"subset": "validation", "duration": 120, "annotations": events}
        results[f"{video:011}"] = [
            {"label": labels[i % 2], "score": rng.random(), "segment": near(segments[0], 19)} for i in range(100)
        ]
    truth.write_text(json.dumps({"version": "VERSION 1.3", "taxonomy": [], "database": database}))
    predictions.write_text(json.dumps({"version": "VERSION 1.3", "external_data": {}, "results": results}))
    return "4,926 videos of 100 segments"


def write_ava(truth: Path, predictions: Path) -> str:
    with truth.open("w") as boxes, predictions.open("w") as scores:
        for keyframe in range(50_000):
            key = f"{keyframe // 782:011},{902 + keyframe % 782:04}"
            for person in range(1 + keyframe % 3):
                corners = box()
                for action in rng.sample(range(1, 61), 2):
                    boxes.write(f"{key},{','.join(map(str, corners))},{action},{person}\n")
                found = ",".join(map(str, near(corners, 0.05)))
                scores.writelines(f"{key},{found},{action},{rng.random():.6f}\n" for action in range(1, 61))
    return "50,000 keyframes of 2 boxes with 60 scores"


def write_grounded(truth: Path, predictions: Path) -> str:
    videos, answers = {}, {}
    frames = list(range(0, 690, 30))
    for video in range(1545):
        tracks = [[box() for _ in frames] for _ in range(6)]
        given = [1] + [0] * (len(frames) - 1)
        videos[f"video_{video}"] = {
            "metadata": {"split": "valid", "frame_rate": 30, "num_frames": 690, "resolution": [1080, 1920]},
            "object_tracking": [
                {"id": i, "frame_ids": frames, "bounding_boxes": boxes, "initial_tracking_box": given}
                for i, boxes in enumerate(tracks)
            ],
            "grounded_question": [{"id": i, "question": "Track it.", "answers": [i, i + 2, i + 4]} for i in range(2)],
        }
        found = [
            {"id": i, "score": rng.random(), "frame_ids": frames, "bounding_boxes": [near(b, 0.05) for b in boxes]}
            for i, boxes in enumerate(tracks + tracks[:4])
        ]
        answers[f"video_{video}"] = {"grounded_question": {"0": found, "1": found}}
    truth.write_text(json.dumps(videos))
    predictions.write_text(json.dumps(answers))
    return "3,090 questions of 10 tracks in 23 frames"


def run(bench: Bench) -> None:
    rows = []
    truth, predictions = bench.scratch / "truth", bench.scratch / "predictions"
    for task, write in {
        "activitynet": write_activitynet,
        "ava": write_ava,
        "grounded-question": write_grounded,
    }.items():
        size = write(truth, predictions)
        line = [str(BUILD / "reelmark"), "score", task, "--truth", str(truth), "--predictions", str(predictions)]
        if task == "ava":
            line += ["--label-map", "all"]
        rounds = [run_measured([*line, "--json", "--no-intervals"]) for _ in range(bench.repeats)]
        whole, megabytes, done = run_measured([*line, "--json"])
        report = json.loads(done.stdout)
        headline = report["metrics"][report["primary_metric"]]["value"]
        if report["counts"]["omitted_videos"] or not 0 < headline < 1:
            raise BenchError(f"{task}: the made-up files gave {headline}, with {report['counts']}")
        rows.append(
            {
                "Task": task,
                "Size": size,
                "File, MB": short(predictions.stat().st_size / 1e6),
                "Seconds": spread(seconds for seconds, _, _ in rounds),
                "With intervals": short(whole),
                "Peak, MB": short(megabytes),
            }
        )
    print_table("Scoring, from the start of the process", rows)
