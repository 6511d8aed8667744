import platform
import shutil
import tempfile
from pathlib import Path

import installs
import pytest
from harness import ROOT, output
from trees import BUILDER, make


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """What the working tree would give if it were committed now."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test", f"--git-dir={folder}/.git"]
    output("git", "init", "-q", folder)
    output(*git, "add", "--all", cwd=ROOT)
    output(*git, "commit", "-qm", "All of it", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def clone(repository):
    """Built by a user without rights, as `make` or `make demo` leaves it."""
    installs.apt("bubblewrap")
    with tempfile.TemporaryDirectory() as home:
        tree = Path(home) / "my clone"
        output("git", "clone", "-q", repository, tree)
        output("chown", "-R", BUILDER, home)
        make(tree, user=BUILDER)
        yield tree


@pytest.fixture(scope="session")
def prefix(clone, tmp_path_factory):
    """An installation that is not where it was meant for."""
    stage = tmp_path_factory.mktemp("stage")
    make(clone, "install", f"DESTDIR={stage}", "PREFIX=/opt/tt")
    return stage / "opt/tt"


@pytest.fixture(scope="session")
def deb(clone, tmp_path_factory):
    installs.apt("deb.txt")
    built = clone / make(clone, "deb", user=BUILDER).strip()
    return Path(shutil.copy(built, tmp_path_factory.mktemp("deb")))


@pytest.fixture(scope="session")
def pristine_debian(deb):
    installs.apt("mmdebstrap")
    with tempfile.TemporaryDirectory() as folder:
        command = ["unshare", "--mount", "mmdebstrap", "--quiet", "--variant=essential"]
        command += ["--dpkgopt=path-exclude=/usr/share/locale/*"]
        command += ["--hook-dir=/usr/share/mmdebstrap/hooks/file-mirror-automount"]
        command += [f"--include={deb}", "--include=python3,libstdc++6,systemd"]
        output(*command, platform.freedesktop_os_release()["VERSION_CODENAME"], f"{folder}/root")
        yield Path(folder) / "root"


@pytest.fixture
def debian(pristine_debian):
    """A minimal Debian with Python and systemd, into which apt has installed the package."""
    with tempfile.TemporaryDirectory() as folder:
        output("cp", "-a", "--link", pristine_debian, folder)
        yield Path(folder) / "root"
