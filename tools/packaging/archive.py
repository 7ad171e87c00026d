"""Packs a staged build with the libraries that it was built with, as an archive that runs from any folder."""

import csv
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

from environment import Package, run
from staging import LICENCES, Staged

# Some libraries have their prefix written into them. They get one where only root could put files for them to load.
NOMINAL_PREFIX = "/opt/reelmark"
# Each of these moves to libexec, and tools/packaging/launcher takes its place.
PROGRAMS = ["reelmark", "mpirun", "mpiexec", "ompi_info", "prted", "prterun"]

# Libraries load others by name, as MKL does for each kind of processor, so all stay that are not known to be idle.
WANTED = [
    *("lib/*.so*", "targets/*.so*", "ssl/cacert.pem", "etc/*-mca-params.conf", "etc/prte*", "etc/ucx/*"),
    *(f"share/{name}/*" for name in ("licenses", "openmpi", "pmix", "prte")),
    *(f"bin/{name}" for name in ["prte", *PROGRAMS]),
]
IDLE = [
    # FFmpeg's filters and devices, and the largest of what only they use.
    *(f"lib/lib{name}*" for name in ("avdevice", "avfilter", "openvino", "pulse", "ze_")),
    *(f"lib/{name}*" for name in ("dri/", "gdk-pixbuf", "openvino", "pulseaudio/")),
    # MKL for clusters, 64-bit indices and TBB.
    *(f"lib/libmkl_{name}*" for name in ("blacs", "cdft", "scalapack", "*_ilp64", "tbb")),
    # Open MPI sends only what is in the host's memory.
    "lib/ucc/*cuda*",
    "lib/ucc/*nccl*",
    # mpirun puts lib on the LD_LIBRARY_PATH of other nodes, whose shells would then load these for their own.
    *(f"lib/lib{name}*" for name in ("edit", "form", "menu", "ncurses", "panel", "tinfo")),
]


def needed_files(package: Package) -> list[str]:
    def matches(file: str, patterns: list[str]) -> bool:
        return any(fnmatchcase(file, pattern) for pattern in patterns)

    return [file for file in package.files if matches(file, WANTED) and not matches(file, IDLE)]


def add_libraries(packages: list[Package], top: Path, work: Path) -> None:
    """Installs them afresh, since the build's own copies have the builder's folder written into them."""
    listed, fresh = work / "packages.txt", work / "fresh"
    listed.write_text("\n".join(["@EXPLICIT", *(package.url for package in packages)]))
    options = ["--yes", "--quiet", "--relocate-prefix", NOMINAL_PREFIX]
    run("env", "MAMBA_REGISTER_ENVS=false", "micromamba", "create", "--prefix", fresh, "--file", listed, *options)
    for package in packages:
        for file in needed_files(package):
            (top / file).parent.mkdir(parents=True, exist_ok=True)
            (fresh / file).rename(top / file)


def add_licences(staged: Staged, packages: list[Package], folder: Path) -> None:
    """Each package's recipe goes with its licence, because it says which source and patches made the library."""
    for package in packages:
        staged.environment.copy_licence(package, folder)
        shutil.copytree(staged.environment.info(package) / "recipe", folder / package.name / "recipe")
    with open(folder / "packages.csv", "w", newline="") as file:
        rows = [(each.name, each.version, each.build, each.licence) for each in packages]
        csv.writer(file).writerows([("package", "version", "build", "licence"), *rows])


def add_launchers(top: Path) -> None:
    (top / "libexec").mkdir()
    for name in ["prte", *PROGRAMS]:
        (top / "bin" / name).rename(top / "libexec" / name)
    for name in PROGRAMS:
        shutil.copy(Path(__file__).with_name("launcher"), top / "bin" / name)


def pack_archive(staged: Staged, work: Path, out: Path) -> Path:
    top = staged.folder.rename(work / f"{staged.name}-{staged.version}-{staged.variant}")
    for folder in ("include", "lib"):  # The C++ library is of no use without a compiler.
        shutil.rmtree(top / folder)
    packages = [each for each in staged.environment.with_dependencies(staged.linked) if needed_files(each)]
    add_libraries(packages, top, work)
    add_licences(staged, packages, top / LICENCES)
    add_launchers(top)

    # Every cluster has gzip. Whatever the builder's umask, all users of a shared folder can run the result.
    archive, partial = out / f"{top.name}.tar.gz", out / f"{top.name}.tar.gz.part"
    options = ["--use-compress-program=pigz --fast", "--owner=root:0", "--group=root:0", "--mode=u+w,go=rX"]
    run("tar", "--create", "--file", partial, "--directory", work, "--sort=name", *options, top.name)
    return partial.replace(archive)
