"""Calls a BLAS library's routines on arrays of many layouts: calls.py LIBRARY PATTERN BITS.

PATTERN turns a routine's name into its symbol, and BITS is the size of its integers. A request is a
list of routines. Each result is checked, and the arrays are printed as NumPy sees them.
"""

import ctypes
import itertools
import json
import re
import sys

import numpy as np

LIBRARY = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
PATTERN = sys.argv[2]
INTEGER = np.dtype(f"int{sys.argv[3]}")
TYPES = {"s": "f4", "d": "f8", "c": "c8", "z": "c16", "h": "f2"}
RANDOM = np.random.default_rng(1)


def array(shape, dtype):
    return RANDOM.integers(0, 3, shape).astype(dtype)


def matrices(batch, rows, columns, dtype, by_rows):
    """With padding after each row or column, and between matrices."""
    if by_rows:
        return array((batch, rows + 1, columns + 2), dtype)[:, :rows, :columns]
    return matrices(batch, columns, rows, dtype, True).transpose(0, 2, 1)


def strides(operand):
    return [stride // operand.itemsize for stride in operand.strides]


class Routine:
    def __init__(self, name):
        self.name = name
        self.cblas = name.startswith("cblas_")
        self.grouped, self.strided = name.endswith("_batch"), name.endswith("_strided")
        self.gemv = "gemv" in name
        self.dtype = np.dtype(TYPES[re.search("(.)gem", name)[1]])
        self.kept = []

    def pointer(self, values, dtype):
        self.kept.append(np.array(values, dtype))
        return ctypes.c_void_p(self.kept[-1].ctypes.data)

    def argument(self, kind, values):
        """From its value in each group."""
        if kind == "matrix":
            if self.grouped:
                return self.pointer([one.ctypes.data for group in values for one in group], "u8")
            return ctypes.c_void_p(values[0].ctypes.data)
        if kind == "transpose":
            values = [111 + value if self.cblas else b"NT"[value] for value in values]
        dtype = {"transpose": "i4" if self.cblas else "i1", "factor": self.dtype}.get(kind, INTEGER)
        if self.grouped or not self.cblas or np.dtype(dtype).kind == "c":
            return self.pointer(values, dtype)
        if dtype == np.float16:
            return int(np.float16(values[0]).view("u2"))
        return np.ctypeslib.as_ctypes_type(np.dtype(dtype))(values[0])

    def parameters(self, operands, row_major):
        a, b, c = operands
        transposed = [(strides(each)[-1] == 1) != row_major for each in (a, b)]
        if self.gemv:
            yield "transpose", transposed[0]
            sizes = a.shape[:0:-1] if transposed[0] else a.shape[1:]
        else:
            yield from (("transpose", each) for each in transposed)
            sizes = (*c.shape[1:], a.shape[2])
        yield from (("size", size) for size in sizes)
        for operand, factor in zip(operands, (1, None, 0)):
            if factor is not None:
                yield "factor", factor
            yield "matrix", operand
            yield "size", max(strides(operand)[1:])
            if self.strided:
                yield "size", strides(operand)[0]

    def operands(self, group, row_major, transa, transb):
        batch = 2 + group if self.grouped or self.strided else 1
        m, n, k = 103 + group, 105, 107  # OpenBLAS's batches crash on small matrices
        a = matrices(batch, m, k, self.dtype, row_major != transa)
        if self.gemv:
            x, y = array((batch, 2 * k), self.dtype), array((batch, 3 * m), self.dtype)
            return a, x[:, ::2], y[:, ::3]
        b = matrices(batch, k, n, self.dtype, row_major != transb)
        return a, b, matrices(batch, m, n, self.dtype, row_major)

    def call(self, group_count, row_major, transa, transb):
        groups = [self.operands(i, row_major, transa, transb) for i in range(group_count)]
        arguments = [101 if row_major else 102] if self.cblas else []
        for each in zip(*(self.parameters(operands, row_major) for operands in groups)):
            arguments.append(self.argument(each[0][0], [value for _, value in each]))
        if self.grouped:
            count = ctypes.c_int64(group_count)
            arguments.append(count if self.cblas else self.pointer(group_count, INTEGER))
        if self.grouped or self.strided:
            arguments.append(self.argument("size", [len(a) for a, _, _ in groups]))
        LIBRARY[PATTERN.format(self.name if self.cblas else self.name + "_")](*arguments)

        for a, b, c in groups:
            assert np.array_equal(np.einsum("bik,bk...->bi...", a, b), c), self.name
        inputs = [operand for a, b, _ in groups for operand in (a, b)]
        self.report(inputs + [c for _, _, c in groups], groups)

    def report(self, operands, groups):
        tensors = []
        for each in operands:
            operand = each if self.grouped or self.strided else each[0]
            dtype = f"{operand.dtype.kind}{8 * operand.itemsize}"
            tensors.append([dtype, operand.shape, None if self.grouped else strides(operand)])
        per_product = 8 if self.dtype.kind == "c" else 2
        flops = sum(per_product * c.size * a.shape[2] for a, _, c in groups)
        print(json.dumps([self.name, tensors, flops, sum(each.nbytes for each in operands)]))


def call_every_way(name, group_count):
    routine = Routine(name)
    layouts = (False, True) if routine.cblas else (False,)
    for way in itertools.product(layouts, (False, True), (False, True)):
        routine.call(group_count if routine.grouped else 1, *way)


print("ready", flush=True)
for line in sys.stdin:
    for word in line.split():
        name, _, groups = word.partition(":")
        call_every_way(name, int(groups or 2))
    print("done", flush=True)
