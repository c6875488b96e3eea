"""A matrix times a vector. Sums stay apart, column by column, until one reduction at the end."""

import tilelang
import tilelang.language as T


@tilelang.jit
def gemv(W, X, N=4096, K=4096, rows=4, block_K=256, dtype=T.float16):
    W: T.Tensor((N, K), dtype)
    X: T.Tensor((K,), dtype)
    Y = T.empty((N,), T.float32)

    with T.Kernel(T.ceildiv(N, rows)) as b:
        partial = T.alloc_fragment((rows, block_K), T.float32)
        total = T.alloc_fragment((rows,), T.float32)
        T.clear(partial)
        for step in T.serial(T.ceildiv(K, block_K)):
            for i, j in T.Parallel(rows, block_K):
                k = step * block_K + j
                partial[i, j] += T.cast(W[b * rows + i, k], T.float32) * T.cast(X[k], T.float32)
        T.reduce_sum(partial, total, dim=1)
        T.copy(total, Y[b * rows : (b + 1) * rows])
    return Y
