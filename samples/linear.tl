"""A linear layer: Y = X W^T. Bind M=dynamic for one build that takes any number of rows."""

import tilelang
import tilelang.language as T


@tilelang.jit
def linear(X, W, M=4096, N=4096, K=4096, block_M=128, block_N=256, block_K=64, stages=4, threads=256, dtype=T.float16):
    X: T.Tensor((M, K), dtype)
    W: T.Tensor((N, K), dtype)
    Y = T.empty((M, N), dtype)

    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M), threads=threads) as (col, row):
        x = T.alloc_shared((block_M, block_K), dtype)
        w = T.alloc_shared((block_N, block_K), dtype)
        acc = T.alloc_fragment((block_M, block_N), T.float32)
        T.clear(acc)
        for step in T.Pipelined(T.ceildiv(K, block_K), num_stages=stages):
            T.copy(X[row * block_M, step * block_K], x)
            T.copy(W[col * block_N, step * block_K], w)
            T.gemm(x, w, acc, transpose_B=True)
        T.copy(acc, Y[row * block_M, col * block_N])
    return Y
