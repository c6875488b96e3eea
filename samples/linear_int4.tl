"""A linear layer for a few rows, with unsigned 4-bit weights: two to a byte, a zero point and a scale for each 64.

The product is taken transposed, so that the weights are the operand that may stay in registers.
"""

import tilelang
import tilelang.language as T


@tilelang.jit
def linear_int4(X, Packed, Zero, Scale, M=16, N=8192, K=8192, block_N=64, block_K=64, stages=2, threads=128):
    X: T.Tensor((M, K), T.float16)
    Packed: T.Tensor((N, K // 2), T.uint8)
    Zero: T.Tensor((N, K // 64), T.uint8)
    Scale: T.Tensor((N, K // 64), T.float16)
    Yt = T.empty((N, M), T.float32)
    assert block_K % 64 == 0 and K % block_K == 0, "a step must hold whole groups of 64 weights"

    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, 16), threads=threads) as (col, row):
        x = T.alloc_shared((16, block_K), T.float16)
        packed = T.alloc_shared((block_N, block_K // 2), T.uint8)
        w = T.alloc_fragment((block_N, block_K), T.float16)
        acc = T.alloc_fragment((block_N, 16), T.float32)
        T.clear(acc)
        for step in T.Pipelined(K // block_K, num_stages=stages):
            T.copy(X[row * 16, step * block_K], x)
            T.copy(Packed[col * block_N, step * (block_K // 2)], packed)
            for n, k in T.Parallel(block_N, block_K):
                group = step * (block_K // 64) + k // 64
                code = (T.cast(packed[n, k // 2], T.int32) >> (k % 2 * 4)) & 15
                level = code - T.cast(Zero[col * block_N + n, group], T.int32)
                w[n, k] = T.cast(level, T.float16) * Scale[col * block_N + n, group]
            T.gemm(w, x, acc, transpose_B=True, policy=T.GemmWarpPolicy.FullRow)
        T.copy(acc, Yt[col * block_N, row * 16])
    return Yt
