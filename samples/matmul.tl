"""C = A times B. The compiler derives the copy engines, the tensor-core instructions and the schedule."""

import tilelang
import tilelang.language as T


@tilelang.jit
def matmul(A, B, M=4096, N=4096, K=4096, dtype=T.float16, block_M=128, block_N=256, block_K=64, stages=4, threads=256):
    A: T.Tensor((M, K), dtype)
    B: T.Tensor((K, N), dtype)
    C = T.empty((M, N), dtype)

    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M), threads=threads) as (col, row):
        a = T.alloc_shared((block_M, block_K), dtype)
        b = T.alloc_shared((block_K, block_N), dtype)
        acc = T.alloc_fragment((block_M, block_N), T.float32)
        T.clear(acc)
        for step in T.Pipelined(T.ceildiv(K, block_K), num_stages=stages):
            T.copy(A[row * block_M, step * block_K], a)
            T.copy(B[step * block_K, col * block_N], b)
            T.gemm(a, b, acc)
        T.copy(acc, C[row * block_M, col * block_N])
    return C
