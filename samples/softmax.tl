"""Softmax of each row. The source names no thread count, so the compiler picks one from the size of a row."""

import tilelang
import tilelang.language as T


@tilelang.jit
def softmax(X, M=4096, N=4096, rows=1, dtype=T.float16):
    X: T.Tensor((M, N), dtype)
    Y = T.empty((M, N), dtype)

    with T.Kernel(T.ceildiv(M, rows)) as b:
        x = T.alloc_fragment((rows, N), T.float32)
        peak = T.alloc_fragment((rows,), T.float32)
        total = T.alloc_fragment((rows,), T.float32)
        T.copy(X[b * rows, 0], x)
        T.reduce_max(x, peak, dim=1)
        for i, j in T.Parallel(rows, N):
            x[i, j] = T.exp(x[i, j] - peak[i])
        T.reduce_sum(x, total, dim=1)
        for i, j in T.Parallel(rows, N):
            x[i, j] /= total[i]
        T.copy(x, Y[b * rows, 0])
    return Y
