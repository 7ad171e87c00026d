"""Writes src/data/fingerprints.cpp from the published few-shot lists.

Usage: make_fingerprints.py FOLDER, where FOLDER/trx is `splits` of tobyperrett/trx and FOLDER/molo is
`configs/projects/MoLo` of alibaba-mmai-research/MoLo. Needs xxhash.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path

import xxhash

LISTS = {
    "ssv2_small": "trx/ssv2_CMN/{}list03.txt",
    "ssv2_full": "molo/ssv2_full/{}_few_shot.txt",
    "kinetics100_cmn": "trx/kinetics_CMN/{}list03.txt",
    "kinetics100_molo": "molo/kinetics100/{}_few_shot.txt",
    "ucf101": "trx/ucf_ARN/{}list03.txt",
    "hmdb51": "trx/hmdb_ARN/{}list03.txt",
}
SAMPLE = 4


def video_id(line: str) -> str:
    """As in src/data/video_names.cpp, for the extensions that these lists have."""
    stem = re.sub(r"\.(avi|mkv|mp4)$", "", line.rpartition("/")[2])
    return re.sub(r"^(.{11})_\d{6}_\d{6}$", r"\1", stem)


def class_rows(file: Path, split: str) -> list[str]:
    classes: dict[str, list[int]] = defaultdict(list)
    for line in file.read_text(encoding="utf-8").splitlines():
        classes[line.partition("/")[0]].append(xxhash.xxh3_128_intdigest(video_id(line).encode()) % 2**64)
    rows = []
    for hashes in classes.values():
        sample = ", ".join(f"{half:#010x}" for half in sorted(value % 2**32 for value in hashes)[:SAMPLE])
        rows.append(f"    {{Split::{split}, {len(hashes)}, {sum(hashes) % 2**64:#018x}, {{{sample}}}}},")
    return sorted(rows)


def source(folder: Path) -> str:
    lines = ["// Written by tools/make_fingerprints.py.", '#include "fingerprints.hpp"', ""]
    lines += ["namespace reelmark {", "namespace {", ""]
    for name, pattern in LISTS.items():
        lines.append(f"constexpr ClassFingerprint {name}[] = {{")
        for split in ["train", "val", "test"]:
            lines += class_rows(folder / pattern.format(split), split)
        lines += ["};", ""]
    lines += ["// clang-format off", "constexpr SplitFingerprint all[] = {"]
    lines += [f'    {{"{name}", {name}}},' for name in LISTS]
    lines += ["};", "// clang-format on", "", "}  // namespace", ""]
    lines += ["std::span<const SplitFingerprint> split_fingerprints() { return all; }", ""]
    return "\n".join([*lines, "}  // namespace reelmark", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    text = source(parser.parse_args().folder)
    (Path(__file__).resolve().parent.parent / "src/data/fingerprints.cpp").write_text(text)


if __name__ == "__main__":
    main()
