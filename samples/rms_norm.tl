"""Each row over its root mean square, times a gain for each column."""

import tilelang
import tilelang.language as T


@tilelang.jit
def rms_norm(X, Gain, M=4096, N=4096, rows=1, eps=1e-6, dtype=T.bfloat16):
    X: T.Tensor((M, N), dtype)
    Gain: T.Tensor((N,), dtype)
    Y = T.empty((M, N), dtype)

    with T.Kernel(T.ceildiv(M, rows)) as b:
        x = T.alloc_fragment((rows, N), T.float32)
        square = T.alloc_fragment((rows, N), T.float32)
        total = T.alloc_fragment((rows,), T.float32)
        T.copy(X[b * rows, 0], x)
        for i, j in T.Parallel(rows, N):
            square[i, j] = x[i, j] * x[i, j]
        T.reduce_sum(square, total, dim=1)
        for i, j in T.Parallel(rows, N):
            Y[b * rows + i, j] = x[i, j] * T.rsqrt(total[i] / N + eps) * Gain[j]
    return Y
