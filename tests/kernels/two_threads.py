"""One thread sleeps and the other spins, for ever. A guest has only built-in modules."""

import _thread
import time


def sleep():
    time.sleep(999)  # sleep


def spin():
    while True:
        sum(range(10**6))  # spin


_thread.start_new_thread(sleep, ())
time.sleep(1)
print("ready", flush=True)
spin()
