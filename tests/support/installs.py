"""Installs real runtimes on first use. Each lands in its own folder of the cache."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness import ROOT

CACHE = Path(os.environ.get("TENSORTRACE_CACHE") or Path.home() / ".cache/tensortrace")


def cached(name, recipe, install):
    """The folder that install(folder) filled, made again when the recipe changes."""
    folder, stamp = CACHE / name, CACHE / f"{name}.recipe"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder.exists() and stamp.exists() and stamp.read_text() == repr(recipe)):
            stamp.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            stamp.write_text(repr(recipe))
    return folder


def apt(*packages):
    subprocess.run([ROOT / "tools/packages/install", *packages], check=True)


def unpacked(package):
    """The /usr of a Debian package whose installation would start a service."""

    def install(folder):
        folder.mkdir()
        apt_get = ["apt-get", "-qq", "-o", "APT::Sandbox::User=root"]
        subprocess.run([*apt_get, "update"], check=True)
        subprocess.run([*apt_get, "download", package], cwd=folder, check=True)
        subprocess.run(["dpkg-deb", "--extract", *folder.glob("*.deb"), folder], check=True)

    return cached(package, "Debian's", install) / "usr"


def conda(name, *specs):
    """An environment with packages from conda-forge."""

    def install(folder):
        assert shutil.which("micromamba"), "these tests need micromamba on the PATH"
        command = ["micromamba", "create", "-y", "-q", "--override-channels", "-c", "conda-forge"]
        subprocess.run([*command, "-p", folder, *specs], check=True)

    return cached(name, specs, install)


def python(version):
    """A version that ends in t is free-threaded."""
    package = "python-freethreading" if version.endswith("t") else "python"
    return conda(f"python-{version}", f"{package}={version.rstrip('t')}")


def venv(name, *arguments):
    """A virtual environment; the arguments are those of `pip install`."""

    def install(folder):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", *arguments], check=True)

    return cached(name, arguments, install)
