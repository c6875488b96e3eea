# A byte of a 16-bit float is a byte of its bits. ptxas 13.0 converts the value instead (F2I) unless it comes through a mov.
# REQUIRES: nvrtc, nvdisasm
# RUN: %tlc %s -t sm_90 -D dtype=float16 --emit sass | FileCheck %s
# RUN: %tlc %s -t sm_90 -D dtype=bfloat16 --emit sass | FileCheck %s
# RUN: %tlc %s -t sm_80 -D dtype=float16 --emit sass | FileCheck %s
# CHECK: low_bytes_kernel
# CHECK-NOT: F2I
import tilelang
import tilelang.language as T


@tilelang.jit
def low_bytes(X, Sums, dtype):
    X: T.Tensor((32,), T.float32)
    Sums: T.Tensor((32,), dtype)
    Bytes = T.empty((3, 32), T.uint8)
    with T.Kernel(1, threads=32) as _:
        for i in T.Parallel(32):
            narrow = T.cast(X[i], dtype)
            old = T.atomic_add(Sums[i], narrow, return_prev=True)
            for row, value in enumerate([narrow, narrow * narrow, old]):
                Bytes[row, i] = T.cast(T.reinterpret(value, T.uint16), T.uint8)
    return Bytes
