"""The product of gemv.tl, written thread by thread: a warp for each row, and shuffles for the sum."""

import tilelang
import tilelang.language as T


@tilelang.jit
def gemv_threads(W, X, N=4096, K=4096, rows=4):
    W: T.Tensor((N, K), T.float16)
    X: T.Tensor((K,), T.float16)
    Y = T.empty((N,), T.float32)

    with T.Kernel(T.ceildiv(N, rows), threads=(32, rows)) as b:
        lane, line = T.get_thread_binding(0), T.get_thread_binding(1)
        w = T.alloc_local((8,), T.float16)
        total = T.alloc_local((1,), T.float32)
        total[0] = 0
        for s in T.serial(T.ceildiv(K, 256)):
            for v in T.vectorized(8):
                w[v] = W[b * rows + line, s * 256 + lane * 8 + v]
            for v in T.unroll(8):
                total[0] += w[v].astype(T.float32) * X[s * 256 + lane * 8 + v].astype(T.float32)
        for level in T.unroll(5):
            total[0] += T.shfl_xor(total[0], 1 << level)
        if lane == 0:
            Y[b * rows + line] = total[0]
    return Y
