"""Running make as a user would, and programs inside another root."""

import os

from harness import output

BUILDER = "nobody"


def make(tree, *arguments, user=None, inside=()):
    """With none of the settings of the make that runs the tests."""
    command = [*inside, "make", "-s", f"-j{os.cpu_count()}", "-C", tree, *arguments]
    return output(*command, user=user, env={"PATH": os.environ["PATH"], "HOME": "/home/user"})


def entering(root, *options):
    """The start of a command that sees only this root, and the kernel's own file systems."""
    kernel = ["--proc", "/proc", "--dev", "/dev", "--ro-bind", "/sys", "/sys"]
    path = ["--setenv", "PATH", "/usr/local/bin:/usr/bin:/usr/sbin"]
    return ["bwrap", "--die-with-parent", "--bind", root, "/", *kernel, *path, *options, "--"]


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}
