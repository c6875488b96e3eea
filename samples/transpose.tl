"""A transpose through shared memory, so that both the loads and the stores run along rows."""

import tilelang
import tilelang.language as T


@tilelang.jit
def transpose(X, M=4096, N=4096, block_M=64, block_N=64, dtype=T.float32):
    X: T.Tensor((M, N), dtype)
    Y = T.empty((N, M), dtype)

    with T.Kernel(T.ceildiv(M, block_M), T.ceildiv(N, block_N)) as (row, col):
        tile = T.alloc_shared((block_M, block_N), dtype)
        T.copy(X[row * block_M, col * block_N], tile)
        for j, i in T.Parallel(block_N, block_M):
            Y[col * block_N + j, row * block_M + i] = tile[i, j]
    return Y
