"""A linear layer on float8 operands, with one scale for the whole product: Y = scale X W^T."""

import tilelang
import tilelang.language as T


@tilelang.jit
def linear_float8(
    X, W, scale: T.float32, M=4096, N=4096, K=4096, block_M=128, block_N=256, block_K=128, stages=4, threads=256
):
    X: T.Tensor((M, K), T.float8_e4m3fn)
    W: T.Tensor((N, K), T.float8_e4m3fn)
    Y = T.empty((M, N), T.bfloat16)

    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M), threads=threads) as (col, row):
        x = T.alloc_shared((block_M, block_K), T.float8_e4m3fn)
        w = T.alloc_shared((block_N, block_K), T.float8_e4m3fn)
        acc = T.alloc_fragment((block_M, block_N), T.float32)
        T.clear(acc)
        for step in T.Pipelined(T.ceildiv(K, block_K), num_stages=stages):
            T.copy(X[row * block_M, step * block_K], x)
            T.copy(W[col * block_N, step * block_K], w)
            T.gemm(x, w, acc, transpose_B=True)
        for i, j in T.Parallel(block_M, block_N):
            acc[i, j] *= scale
        T.copy(acc, Y[row * block_M, col * block_N])
    return Y
