"""Online-softmax attention, written plainly: no barrier, warp role or layout in sight."""

import math

import tilelang
import tilelang.language as T


@T.macro
def absorb(scores, peak, total, out, factor):
    """Turn a block of scores into weights, and rescale what has been summed so far."""
    rows, cols = scores.shape
    old = T.alloc_fragment((rows,), T.float32)
    shrink = T.alloc_fragment((rows,), T.float32)
    added = T.alloc_fragment((rows,), T.float32)
    T.copy(peak, old)
    T.reduce_max(scores, peak, dim=1, clear=False)
    for i in T.Parallel(rows):
        shrink[i] = T.exp2((old[i] - peak[i]) * factor)
    for i, j in T.Parallel(rows, cols):
        scores[i, j] = T.exp2(scores[i, j] * factor - peak[i] * factor)
    T.reduce_sum(scores, added, dim=1)
    for i in T.Parallel(rows):
        total[i] = total[i] * shrink[i] + added[i]
    for i, d in T.Parallel(rows, out.shape[1]):
        out[i, d] *= shrink[i]


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def attention(
    Q,
    K,
    V,
    batch=4,
    length=4096,
    heads=16,
    queries_per_key=1,
    dim=128,
    causal=False,
    block_M=128,
    block_N=128,
    stages=2,
    threads=256,
    dtype=T.float16,
):
    Q: T.Tensor((batch, length, heads, dim), dtype)
    K: T.Tensor((batch, length, heads // queries_per_key, dim), dtype)
    V: T.Tensor((batch, length, heads // queries_per_key, dim), dtype)
    Out = T.empty((batch, length, heads, dim), dtype)

    with T.Kernel(T.ceildiv(length, block_M), heads, batch, threads=threads) as (m, h, b):
        factor = math.log2(math.e) / math.sqrt(dim)
        q = T.alloc_shared((block_M, dim), dtype)
        k = T.alloc_shared((block_N, dim), dtype)
        v = T.alloc_shared((block_N, dim), dtype)
        scores = T.alloc_fragment((block_M, block_N), T.float32)
        weights = T.alloc_fragment((block_M, block_N), dtype)
        out = T.alloc_fragment((block_M, dim), T.float32)
        peak = T.alloc_fragment((block_M,), T.float32)
        total = T.alloc_fragment((block_M,), T.float32)
        group = h // queries_per_key

        T.copy(Q[b, m * block_M : (m + 1) * block_M, h, :], q)
        T.clear(out)
        T.clear(total)
        T.fill(peak, -T.infinity(T.float32))
        seen = T.min((m + 1) * block_M, length) if causal else length
        for n in T.Pipelined(T.ceildiv(seen, block_N), num_stages=stages):
            T.copy(K[b, n * block_N : (n + 1) * block_N, group, :], k)
            T.gemm(q, k, scores, transpose_B=True, clear_accum=True, policy=T.GemmWarpPolicy.FullRow)
            for i, j in T.Parallel(block_M, block_N):
                last = m * block_M + i if causal else length - 1
                scores[i, j] = T.if_then_else(n * block_N + j <= last, scores[i, j], -T.infinity(T.float32))
            absorb(scores, peak, total, out, factor)
            T.copy(scores, weights)
            T.copy(V[b, n * block_N : (n + 1) * block_N, group, :], v)
            T.gemm(weights, v, out, policy=T.GemmWarpPolicy.FullRow)
        for i, d in T.Parallel(block_M, dim):
            out[i, d] /= total[i]
        T.copy(out, Out[b, m * block_M : (m + 1) * block_M, h, :])
    return Out
