# Fragments stay in registers wherever a layout serves all their uses, and pass through shared memory elsewhere.
# RUN: %tlc %s -e chained -t sm_80 --emit thread-ir --remarks 2>&1 | FileCheck %s --check-prefix=REGISTERS
# RUN: %tlc %s -e chained -t sm_90 --emit thread-ir --remarks 2>&1 | FileCheck %s --check-prefix=REGISTERS
# RUN: %tlc %s -e grouped -t sm_80 --emit thread-ir --remarks 2>&1 | FileCheck %s --check-prefix=REGISTERS
# RUN: %tlc %s -e walked -t sm_80 --stop-after convert-layouts --emit thread-ir --remarks 2>&1 | FileCheck %s --check-prefix=MIRROR
# RUN: %tlc %s -e chained -t sm_80 --verify
# RUN: %tlc %s -e grouped -t sm_80 --verify
# RUN: %tlc %s -e walked -t sm_80 --verify-each
# RUN: %tlc %s -e subrange -t sm_80 --verify
# RUN: not %tlc %s -e scattered -t sm_80 --emit cu 2>&1 | FileCheck %s --check-prefix=SCATTERED

# REGISTERS-NOT: layout-conversion
# MIRROR: tlc_x[{{.*}}] = x[
# MIRROR-NEXT: for k in range(32)
# SCATTERED: [divergent-tile-operation]
import tilelang
import tilelang.language as T


@tilelang.jit
def chained(A):
    A: T.Tensor((64, 64), T.float16)
    C = T.empty((64, 64), T.float32)
    with T.Kernel(1) as _:
        a = T.alloc_shared((64, 64), T.float16)
        first = T.alloc_fragment((64, 64), T.float32)
        peak = T.alloc_fragment((64,), T.float32)
        half = T.alloc_fragment((64, 64), T.float16)
        second = T.alloc_fragment((64, 64), T.float32)
        T.copy(A, a)
        T.gemm(a, a, first, clear_accum=True, policy=T.GemmWarpPolicy.FullRow)
        T.reduce_absmax(first, peak, dim=1)
        for i, j in T.Parallel(64, 64):
            half[i, j] = first[i, j] / peak[i]
        T.gemm(half, a, second, clear_accum=True)
        T.copy(second, C)
    return C


@tilelang.jit
def grouped(X):
    X: T.Tensor((8, 512), T.float16)
    Y = T.empty((8, 512), T.float16)
    with T.Kernel(1) as _:
        x = T.alloc_fragment((8, 512), T.float32)
        peak = T.alloc_fragment((8, 4), T.float32)
        T.copy(X, x)
        T.reduce_absmax(T.reshape(x, (8, 4, 128)), peak, dim=2)
        for i, j in T.Parallel(8, 512):
            Y[i, j] = x[i, j] / peak[i, j // 128]
    return Y


@tilelang.jit
def walked(X):
    """The mirror is filled once, outside the loop that reads it."""
    X: T.Tensor((32, 32), T.int32)
    Y = T.empty((32, 32), T.int32)
    with T.Kernel(1) as _:
        x = T.alloc_fragment((32, 32), T.int32)
        y = T.alloc_fragment((32, 32), T.int32)
        T.copy(X, x)
        T.copy(x, y)
        for k in T.serial(32):
            for i, j in T.Parallel(32, 32):
                y[i, j] += x[i, k] * x[k, j]
        T.copy(y, Y)
    return Y


@tilelang.jit
def subrange(A):
    """One warp updates and reduces an accumulator that all four hold."""
    A: T.Tensor((64, 64), T.float16)
    C = T.empty((64, 64), T.float32)
    Sums = T.empty((64,), T.float32)
    with T.Kernel(1, threads=128) as _:
        a = T.alloc_shared((64, 64), T.float16)
        acc = T.alloc_fragment((64, 64), T.float32)
        sums = T.alloc_fragment((64,), T.float32)
        T.copy(A, a)
        T.gemm(a, a, acc, clear_accum=True)
        if T.get_thread_binding() < 32:
            for i, j in T.Parallel(64, 64):
                acc[i, j] += 1
            T.reduce_sum(acc, sums, dim=1)
        T.copy(acc, C)
        T.copy(sums, Sums)
    return C, Sums


@tilelang.jit
def scattered(X):
    X: T.Tensor((64,), T.int32)
    with T.Kernel(1, threads=64) as _:
        if T.get_thread_binding() % 2 == 0:
            T.clear(X)
