"""`tlc.compile` and `tlc.load`, on NumPy arrays."""

import ctypes
import os
import pathlib
import subprocess
import sys
import tempfile
import types
import unittest
import weakref
from unittest import mock

import numpy as np
import tlc

SOURCE = """
import tilelang
import tilelang.language as T

@tilelang.jit
def scale(X, factor: T.float32, dtype="float32"):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), dtype)
    Y = T.empty((M, N), dtype)
    Last = T.empty((M + 1,), dtype)
    doubled = T.alloc_global((M, N), dtype)
    with T.Kernel(M) as i:
        for j in T.Parallel(N):
            doubled[i, j] = X[i, j] * 2
    with T.Kernel(M + 1) as i:
        for j in T.Parallel(N):
            Y[i, j] = doubled[i, j] * factor
        Last[i] = X[i, N - 1]
    return Last, Y

@tilelang.jit
def differences(Ends, Out, Unused):
    n, step = T.dynamic("n, step")
    Ends: T.StridedTensor((n + 1,), (step,), "int32")
    Out: T.Tensor((n,), "int32")
    Unused: T.Tensor((4,), "int32")
    with T.Kernel(1) as _:
        for i in T.Parallel(n):
            Out[i] = Ends[i + 1] - Ends[i]

@tilelang.jit
def count():
    n = T.dynamic("n")
    Out = T.empty((n,), "int32")
    with T.Kernel(n) as i:
        Out[i] = i
    return Out

@tilelang.jit
def mark(Where: T.ptr):
    with T.Kernel(1) as _:
        T.make_tensor(Where, (1,), T.int32)[0] = 7
"""


class Calls(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.path = cls.folder / "kernels.py"
        cls.path.write_text(SOURCE)
        cls.scale = tlc.compile(cls.path, "scale", M="dynamic", N=5, dtype=np.float32)
        cls.x = np.arange(15, dtype=np.float32).reshape(3, 5)

    def test_results_sizes_and_workspace(self):
        for x in (self.x, self.x[:2], self.x[:0], self.x):
            last, y = self.scale(x, 1.5)
            np.testing.assert_array_equal(y, x * 3)
            np.testing.assert_array_equal(last, [*x[:, -1], 0])

    def test_keywords_and_given_results(self):
        y = np.zeros_like(self.x)
        self.assertIs(self.scale(factor=2, X=self.x, Y=y)[1], y)
        np.testing.assert_array_equal(y, self.x * 4)

    def test_each_keyword_call_is_checked_and_keeps_nothing(self):
        for _ in range(2):
            y = np.zeros_like(self.x)
            self.scale(self.x, 1, Y=y)
            np.testing.assert_array_equal(y, self.x * 2)
            alive = weakref.ref(y)
            del y
            self.assertIsNone(alive())
        with self.assertRaisesRegex(ValueError, "'Y' has shape"):
            self.scale(self.x, 1, Y=np.zeros((2, 5), np.float32))
        with self.assertRaisesRegex(ValueError, "'Last' has shape"):
            self.scale(self.x, 1, Last=np.zeros_like(self.x))
        count = tlc.compile(self.path, "count")
        self.assertEqual([count(n=n).tolist() for n in (3, 2, 3)], [[0, 1, 2], [0, 1], [0, 1, 2]])

    def test_addresses_need_no_numpy(self):
        mark, cell = tlc.compile(self.path, "mark"), ctypes.c_int32()
        with mock.patch.dict(sys.modules, numpy=None):
            mark(ctypes.addressof(cell))
        self.assertEqual(cell.value, 7)

    def test_compiles_once(self):
        self.assertIs(tlc.compile(self.path, "scale", M="dynamic", N=5, dtype=np.float32), self.scale)

    def test_wrong_arguments_are_named(self):
        for error, words, args in [
            (TypeError, "'X' must hold float32, not float64", (self.x.astype(np.float64), 1)),
            (ValueError, r"'X' has shape \[5, 3\], but must have \[5, 5\]", (self.x.reshape(5, 3), 1)),
            (ValueError, r"'X' has shape \[15\]", (self.x.ravel(), 1)),
            (ValueError, "'X' has strides", (self.x[::2], 1)),
            (TypeError, "'X' must be a tensor", (None, 1)),
            (TypeError, "'factor' must be a number", (self.x, "1")),
            (TypeError, "lacks .'factor'.", (self.x,)),
            (tlc.LaunchError, "misaligned", (self.x[1:], 1)),
        ]:
            with self.subTest(words), self.assertRaisesRegex(error, words):
                self.scale(*args)

    def test_errors_are_the_compilers(self):
        with self.assertRaisesRegex(tlc.CompileError, r"kernels.py:\d+:\d+: error: .*'N'"):
            tlc.compile(self.path, "scale", M=3)

    def test_a_gpu_kernel_refuses_numpy_arrays(self):
        self.scale.platform = "cuda"
        try:
            with self.assertRaisesRegex(ValueError, "takes PyTorch tensors"):
                self.scale._device({"X": np.ones(3)})
            absent = types.SimpleNamespace(cuda=types.SimpleNamespace(is_available=lambda: False))
            with mock.patch("builtins.__import__", return_value=absent), self.assertRaises(tlc.LaunchError):
                self.scale._device({"factor": 1.0})
        finally:
            self.scale.platform = "cpu"

    def test_load(self):
        outputs = ["-o", self.folder / "libk.so", "-o", self.folder / "libk.json"]
        subprocess.run([os.environ["TLC"], self.path, "-e", "differences", "-t", "cpu", *outputs], check=True)
        library = tlc.load(self.folder / "libk.so")
        self.assertEqual(list(library), ["differences"])
        ends, out = np.arange(12, dtype=np.int32) ** 2, np.zeros(3, np.int32)
        self.assertIsNone(library.differences(ends[::3], out, None))
        np.testing.assert_array_equal(out, [9, 27, 45])
        out.flags.writeable = False
        with self.assertRaisesRegex(ValueError, "'Out' is written"):
            library(ends[::3], out, None)


unittest.main()
