"""Attention for one new token of each sequence. Keys and values live in pages, which a table names."""

import math

import tilelang
import tilelang.language as T


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def paged_decode(
    Q, K, V, Pages, Lengths, batch=256, heads=16, dim=128, pool=8192, slots=32, page=64, stages=3, dtype=T.float16
):
    Q: T.Tensor((batch, heads, dim), dtype)
    K: T.Tensor((pool, page, dim), dtype)
    V: T.Tensor((pool, page, dim), dtype)
    Pages: T.Tensor((batch, slots), T.int32)
    Lengths: T.Tensor((batch,), T.int32)
    Out = T.empty((batch, heads, dim), dtype)

    with T.Kernel(batch) as b:
        factor = math.log2(math.e) / math.sqrt(dim)
        q = T.alloc_shared((heads, dim), dtype)
        k = T.alloc_shared((page, dim), dtype)
        v = T.alloc_shared((page, dim), dtype)
        weights = T.alloc_shared((heads, page), dtype)
        scores = T.alloc_fragment((heads, page), T.float32)
        out = T.alloc_fragment((heads, dim), T.float32)
        peak = T.alloc_fragment((heads,), T.float32)
        old = T.alloc_fragment((heads,), T.float32)
        shrink = T.alloc_fragment((heads,), T.float32)
        added = T.alloc_fragment((heads,), T.float32)
        total = T.alloc_fragment((heads,), T.float32)

        T.copy(Q[b, :, :], q)
        T.clear(out)
        T.clear(total)
        T.fill(peak, -T.infinity(T.float32))
        for n in T.Pipelined(T.ceildiv(Lengths[b], page), num_stages=stages):
            T.copy(K[Pages[b, n], :, :], k)
            T.gemm(q, k, scores, transpose_B=True, clear_accum=True, policy=T.GemmWarpPolicy.FullCol)
            for i, j in T.Parallel(heads, page):
                if n * page + j >= Lengths[b]:
                    scores[i, j] = -T.infinity(T.float32)
            T.copy(peak, old)
            T.reduce_max(scores, peak, dim=1, clear=False)
            for i in T.Parallel(heads):
                shrink[i] = T.exp2((old[i] - peak[i]) * factor)
            for i, j in T.Parallel(heads, page):
                scores[i, j] = T.exp2(scores[i, j] * factor - peak[i] * factor)
            T.reduce_sum(scores, added, dim=1)
            for i in T.Parallel(heads):
                total[i] = total[i] * shrink[i] + added[i]
            for i, d in T.Parallel(heads, dim):
                out[i, d] *= shrink[i]
            T.copy(scores, weights)
            T.copy(V[Pages[b, n], :, :], v)
            T.gemm(weights, v, out, policy=T.GemmWarpPolicy.FullCol)
        for i, d in T.Parallel(heads, dim):
            Out[b, i, d] = out[i, d] / total[i]
    return Out
