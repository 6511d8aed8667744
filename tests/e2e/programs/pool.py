"""pool.py LIBRARY METHOD: `start` starts three workers, and `work` has each call the library."""

import ctypes
import multiprocessing
import sys


def worker(path, barrier):
    library = ctypes.CDLL(path)
    barrier.wait()
    barrier.wait()
    library.plug_in_run()


def main(path, method):
    context = multiprocessing.get_context(method)
    barrier = context.Barrier(4)
    workers = [context.Process(target=worker, args=(path, barrier)) for _ in range(3)]
    print("ready", flush=True)
    for request in sys.stdin:
        if request == "start\n":
            for each in workers:
                each.start()
                print(each.pid)
            barrier.wait()
        else:
            barrier.wait()
            for each in workers:
                each.join()
        print("done", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
