# Names mean nothing to the passes. A barrier that the source calls what the compiler calls its scratch tiles stays the
# source's: no block barrier comes between its two groups of threads.
# RUN: %tlc %s -t sm_90 --verify | FileCheck %s
# CHECK: Y: 100% written; of those 100% finite, 100% compared
import tilelang
import tilelang.language as T


@tilelang.jit
def handed_over(X: T.Tensor((64,), T.float32)):
    Y = T.empty((64,), T.float32)
    with T.Kernel(1, threads=128):
        passed = T.alloc_shared((64,), T.float32)
        tlc_full = T.alloc_barrier(64)
        if T.get_thread_binding() < 64:
            T.barrier_wait(tlc_full, 0)
            T.copy(passed, Y)
        else:
            T.copy(X, passed)
            T.barrier_arrive(tlc_full)
    return Y
