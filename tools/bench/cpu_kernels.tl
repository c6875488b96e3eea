"""The plain kernels that cpu.py times."""

import tilelang
import tilelang.language as T


@tilelang.jit
def matmul(A, B, block_M=256, block_N=256, block_K=64):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float32)
    B: T.Tensor((K, N), T.float32)
    C = T.empty((M, N), T.float32)

    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M)) as (col, row):
        a = T.alloc_shared((block_M, block_K), T.float32)
        b = T.alloc_shared((block_K, block_N), T.float32)
        acc = T.alloc_fragment((block_M, block_N), T.float32)
        T.clear(acc)
        for step in T.Pipelined(T.ceildiv(K, block_K), num_stages=3):
            T.copy(A[row * block_M, step * block_K], a)
            T.copy(B[step * block_K, col * block_N], b)
            T.gemm(a, b, acc)
        T.copy(acc, C[row * block_M, col * block_N])
    return C


@tilelang.jit
def softmax(X, rows=1, dtype=T.float32):
    M, N = T.const("M, N")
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


@tilelang.jit
def rms_norm(X, Gain, rows=1, eps=1e-6, dtype=T.float32):
    M, N = T.const("M, N")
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
