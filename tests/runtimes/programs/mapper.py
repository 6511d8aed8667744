"""Maps the files that it is given as code, without running any, and waits."""

import mmap
import sys

mappings = []
for path in sys.argv[1:]:
    with open(path, "rb") as file:
        protection = mmap.PROT_READ | mmap.PROT_EXEC
        mappings.append(mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, protection))
print("ready", flush=True)
sys.stdin.read()
