# A ring's barriers are the compiler's own, so the source's groups of threads are still ordered.
# RUN: %tlc %s -t sm_90 --emit thread-ir | FileCheck %s
# RUN: %tlc %s -t sm_90 --verify
# CHECK: role=producer
import tilelang
import tilelang.language as T


@tilelang.jit
def handed_over(A: T.Tensor((64, 256), T.float16), B: T.Tensor((256, 64), T.float16), X: T.Tensor((256,), T.float32)):
    C = T.empty((64, 64), T.float32)
    Y = T.empty((256,), T.float32)
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((64, 64), T.float16)
        b = T.alloc_shared((64, 64), T.float16)
        passed = T.alloc_shared((256,), T.float32)
        acc = T.alloc_fragment((64, 64), T.float32)
        T.clear(acc)
        for k in T.Pipelined(4, num_stages=2):
            T.copy(A[0, k * 64], a)
            T.copy(B[k * 64, 0], b)
            T.gemm(a, b, acc)
        T.copy(acc, C)
        if T.get_thread_binding() < 64:
            T.copy(X, passed)
        else:
            T.copy(passed, Y)
    return C, Y
