"""The gradients of attention: three kernels behind one C function, with a workspace between them.

`Lse` is the natural logarithm of the sum of each row's exponentials, as the forward pass saw it.
"""

import math

import tilelang
import tilelang.language as T


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def attention_backward(
    Q,
    K,
    V,
    Out,
    dOut,
    Lse,
    batch=4,
    length=4096,
    heads=16,
    dim=128,
    causal=False,
    keys=128,
    queries=64,
    stages=2,
    threads=256,
    dtype=T.float16,
):
    Q: T.Tensor((batch, length, heads, dim), dtype)
    K: T.Tensor((batch, length, heads, dim), dtype)
    V: T.Tensor((batch, length, heads, dim), dtype)
    Out: T.Tensor((batch, length, heads, dim), dtype)
    dOut: T.Tensor((batch, length, heads, dim), dtype)
    Lse: T.Tensor((batch, heads, length), T.float32)
    dQ = T.empty((batch, length, heads, dim), dtype)
    dK = T.empty((batch, length, heads, dim), dtype)
    dV = T.empty((batch, length, heads, dim), dtype)
    Delta = T.alloc_global((batch, heads, length), T.float32)
    Sums = T.alloc_global((batch, heads, length, dim), T.float32)  # of dQ, over the blocks of keys
    scale = 1 / math.sqrt(dim)
    log2e = math.log2(math.e)

    # Delta is the part of a score's gradient that its whole row shares.
    with T.Kernel(T.ceildiv(length, 32), heads, batch) as (m, h, b):
        product = T.alloc_fragment((32, dim), T.float32)
        total = T.alloc_fragment((32,), T.float32)
        for i, d in T.Parallel(32, dim):
            product[i, d] = T.cast(Out[b, m * 32 + i, h, d], T.float32) * T.cast(dOut[b, m * 32 + i, h, d], T.float32)
        T.reduce_sum(product, total, dim=1)
        T.copy(total, Delta[b, h, m * 32 : (m + 1) * 32])
        for i, d in T.Parallel(32, dim):
            Sums[b, h, m * 32 + i, d] = 0

    # A block owns some keys and visits every query that sees them. Scores are held as (key, query).
    with T.Kernel(T.ceildiv(length, keys), heads, batch, threads=threads) as (n, h, b):
        k = T.alloc_shared((keys, dim), dtype)
        v = T.alloc_shared((keys, dim), dtype)
        q = T.alloc_shared((queries, dim), dtype)
        dout = T.alloc_shared((queries, dim), dtype)
        lse = T.alloc_shared((queries,), T.float32)
        delta = T.alloc_shared((queries,), T.float32)
        staged = T.alloc_shared((keys, queries), dtype)
        scores = T.alloc_fragment((keys, queries), T.float32)
        dweights = T.alloc_fragment((keys, queries), T.float32)
        weights = T.alloc_fragment((keys, queries), dtype)
        dscores = T.alloc_fragment((keys, queries), dtype)
        dq = T.alloc_fragment((queries, dim), T.float32)
        dk = T.alloc_fragment((keys, dim), T.float32)
        dv = T.alloc_fragment((keys, dim), T.float32)

        T.copy(K[b, n * keys : (n + 1) * keys, h, :], k)
        T.copy(V[b, n * keys : (n + 1) * keys, h, :], v)
        T.clear(dk)
        T.clear(dv)
        for m in T.Pipelined(n * keys // queries if causal else 0, T.ceildiv(length, queries), num_stages=stages):
            T.copy(Q[b, m * queries : (m + 1) * queries, h, :], q)
            T.copy(dOut[b, m * queries : (m + 1) * queries, h, :], dout)
            T.copy(Lse[b, h, m * queries : (m + 1) * queries], lse)
            T.copy(Delta[b, h, m * queries : (m + 1) * queries], delta)
            T.gemm(k, q, scores, transpose_B=True, clear_accum=True, policy=T.GemmWarpPolicy.FullRow)
            T.gemm(v, dout, dweights, transpose_B=True, clear_accum=True, policy=T.GemmWarpPolicy.FullRow)
            for j, i in T.Parallel(keys, queries):
                last = m * queries + i if causal else length - 1
                scores[j, i] = T.if_then_else(
                    n * keys + j <= last, T.exp2(scores[j, i] * (scale * log2e) - lse[i] * log2e), 0
                )
            T.copy(scores, weights)
            for j, i in T.Parallel(keys, queries):
                dscores[j, i] = scores[j, i] * (dweights[j, i] - delta[i])
            T.copy(dscores, staged)
            T.gemm(weights, dout, dv, policy=T.GemmWarpPolicy.FullRow)
            T.gemm(dscores, q, dk, policy=T.GemmWarpPolicy.FullRow)
            T.gemm(staged, k, dq, transpose_A=True, clear_accum=True)
            for i, d in T.Parallel(queries, dim):
                T.atomic_add(Sums[b, h, m * queries + i, d], dq[i, d])
        for j, d in T.Parallel(keys, dim):
            dk[j, d] *= scale
        T.copy(dk, dK[b, n * keys : (n + 1) * keys, h, :])
        T.copy(dv, dV[b, n * keys : (n + 1) * keys, h, :])

    with T.Kernel(T.ceildiv(length, 32), heads, batch) as (m, h, b):
        for i, d in T.Parallel(32, dim):
            dQ[b, m * 32 + i, h, d] = Sums[b, h, m * 32 + i, d] * scale
    return dQ, dK, dV
