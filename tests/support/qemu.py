"""Boots Debian's kernels under QEMU."""

import re
import subprocess

import installs
from harness import output

# With multi-threaded emulation, the 6.12 guest often panics. AVX would be slow to emulate.
MACHINE = "-accel tcg,thread=single -cpu Nehalem -smp 2 -m 1G -nic none -display none -no-reboot"
BOOT_OPTIONS = "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check cryptomgr.notests"


def kernel_image(series):
    def install(folder):
        folder.mkdir()
        output("apt-get", "-qq", "update")
        pattern = rf"^linux-image-{re.escape(series)}\.[0-9].*[0-9]-cloud-amd64-unsigned$"
        listing = output("apt-cache", "search", "--names-only", pattern)
        names = [line.split()[0] for line in listing.splitlines()]
        newest = max(names, key=lambda name: [int(part) for part in re.findall(r"\d+", name)])
        output("apt-get", "download", newest, cwd=folder)
        output("sh", "-c", "dpkg-deb --fsys-tarfile *.deb | tar -x ./boot", cwd=folder)

    (image,) = installs.cached(f"linux-{series}", series, install).glob("boot/vmlinuz-*")
    return image


def pack(root):
    """An initramfs of a folder."""
    installs.apt("qemu-system-x86", "cpio")
    archive = root.parent / "initramfs"
    output("sh", "-c", 'find . | cpio -o -H newc > "$0"', archive, cwd=root)
    return archive


def boot(series, initramfs, options=""):
    """Runs a guest until it powers off. Returns the file of what it wrote to /dev/ttyS1."""
    console, results = (initramfs.with_name(f"{series}.{end}") for end in ("console", "results"))
    command = ["qemu-system-x86_64", *MACHINE.split(), "-append", f"{BOOT_OPTIONS} {options}"]
    command += ["-kernel", kernel_image(series), "-initrd", initramfs]
    command += ["-serial", f"file:{console}", "-serial", f"file:{results}"]
    try:
        subprocess.run(command, stdin=subprocess.DEVNULL, timeout=720, check=True)
    finally:
        print(console.read_text(errors="replace"))
    return results
