"""Runs ONNX models on request, through the Python module or, given its path, the C library.

load NAME PATH THREADS [profiled] [parallel]    a session
run NAME COUNT INPUT    INPUT is a shape, such as 2x3, or numbers, such as 1,-2
repeat NAME SECONDS INPUT
end NAME                ends the session's own profile, and prints its path
drop NAME
"""

import ctypes
import sys
import time
from ctypes import byref, c_char_p, c_int64, c_size_t, c_void_p

import numpy as np


class ModuleSession:
    def __init__(self, path, threads, profile, parallel):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.enable_profiling = bool(profile)
        options.profile_file_prefix = profile
        if parallel:
            options.execution_mode = onnxruntime.ExecutionMode.ORT_PARALLEL
            options.inter_op_num_threads = 2
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.inputs = self.session.get_inputs()

    def run(self, x):
        x = x.astype(np.int64) if "int64" in self.inputs[0].type else x
        self.session.run(None, {each.name: x for each in self.inputs})

    def end(self):
        return self.session.end_profiling()


class LibrarySession:
    """The wheel has the library but no header, so this calls the slots of OrtApi by number."""

    CREATE_ENV, CREATE_SESSION, RUN, CREATE_OPTIONS, ENABLE_PROFILING = 3, 7, 9, 10, 14
    SET_THREADS, CREATE_TENSOR, CPU_MEMORY, ALLOCATOR, END_PROFILING = 24, 49, 69, 78, 110

    def __init__(self, path, threads, profile, _parallel):
        get_base = ctypes.CDLL(sys.argv[1]).OrtGetApiBase
        get_base.restype = ctypes.POINTER(ctypes.CFUNCTYPE(ctypes.POINTER(c_void_p), ctypes.c_int))
        self.api = get_base()[0](20)
        env, options = self.make(self.CREATE_ENV, 4, b"job"), self.make(self.CREATE_OPTIONS)
        self.call(self.SET_THREADS, options, threads)
        if profile:
            self.call(self.ENABLE_PROFILING, options, profile.encode())
        self.session = self.make(self.CREATE_SESSION, env, path.encode(), options)

    def call(self, slot, *arguments):
        assert not ctypes.CFUNCTYPE(c_void_p)(self.api[slot])(*arguments)

    def make(self, slot, *arguments):
        made = c_void_p()
        self.call(slot, *arguments, byref(made))
        return made

    def run(self, x):
        memory, one = self.make(self.CPU_MEMORY, 0, 0), c_size_t(1)
        data = c_void_p(x.ctypes.data), c_size_t(x.nbytes)
        shape = (c_int64 * x.ndim)(*x.shape), c_size_t(x.ndim)
        value = self.make(self.CREATE_TENSOR, memory, *data, *shape, 1)
        inputs = byref(c_char_p(b"x")), byref(value), one
        self.make(self.RUN, self.session, None, *inputs, byref(c_char_p(b"y")), one)

    def end(self):
        path = self.make(self.END_PROFILING, self.session, self.make(self.ALLOCATOR))
        return ctypes.string_at(path).decode()


def parse(text):
    if "," in text:
        return np.array(text.split(","), np.float32)
    return np.ones([int(each) for each in text.split("x")], np.float32)


def run(session, count, x):
    """Prints the seconds that it took, and those of them in which this thread had a core."""
    start = time.perf_counter(), time.thread_time()
    for _ in range(count):
        try:
            session.run(x)
        except Exception:  # the module's errors have no common class
            print("failed")
    print(time.perf_counter() - start[0], time.thread_time() - start[1])


def main():
    sessions = {}
    print("ready", flush=True)
    for line in sys.stdin:
        verb, name, *words = line.split()
        if verb == "load":
            profile = name if "profiled" in words else ""
            kind = LibrarySession if sys.argv[1:] else ModuleSession
            sessions[name] = kind(words[0], int(words[1]), profile, "parallel" in words)
        elif verb == "run":
            run(sessions[name], int(words[0]), parse(words[1]))
        elif verb == "repeat":
            end, x = time.monotonic() + float(words[0]), parse(words[1])
            while time.monotonic() < end:
                sessions[name].run(x)
        elif verb == "end":
            print(sessions[name].end())
        else:
            del sessions[name]
        print("done", flush=True)


main()
