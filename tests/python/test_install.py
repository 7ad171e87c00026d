import shutil
import subprocess
import sys
from pathlib import Path

from tiny import ROOT, program


def test_pip_installs_it_from_a_git_url(tmp_path):
    """tools/test-python has installed it from the checkout. This repository has any uncommitted changes too."""
    shutil.copytree(ROOT / "tools/python", "repository/tools/python")
    git = ["git", "-C", "repository", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init"], ["add", "."], ["commit", "--message=test"]):
        subprocess.run([*git, *command], check=True)
    url = f"git+file://{tmp_path}/repository#subdirectory=tools/python"
    flags = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--target=site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, url], check=True)

    installed = {file.name for file in Path("site/reelmark").iterdir()}
    assert installed == {"py.typed", *(file.name for file in (ROOT / "tools/python/reelmark").glob("*.py"))}
    assert Path(f"site/reelmark-{program('--version').split()[1]}.dist-info").exists()
