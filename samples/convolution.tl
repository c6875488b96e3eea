"""A 2-D convolution of images with their channels last, as a matrix product over patches that are never stored."""

import tilelang
import tilelang.language as T


@tilelang.jit
def convolution(
    Image,
    Filter,
    batch=32,
    size=56,
    channels=256,
    filters=256,
    window=3,
    stride=1,
    pad=1,
    block_M=128,
    block_N=256,
    block_K=64,
    stages=4,
    threads=256,
    dtype=T.float16,
):
    Image: T.Tensor((batch, size, size, channels), dtype)
    Filter: T.Tensor((window, window, channels, filters), dtype)
    side = (size + 2 * pad - window) // stride + 1
    Out = T.empty((batch, side, side, filters), dtype)
    pixels, depth = batch * side * side, window * window * channels

    with T.Kernel(T.ceildiv(filters, block_N), T.ceildiv(pixels, block_M), threads=threads) as (col, row):
        patches = T.alloc_shared((block_M, block_K), dtype)
        taps = T.alloc_shared((block_K, block_N), dtype)
        acc = T.alloc_fragment((block_M, block_N), T.float32)
        flat_filter = T.reshape(Filter, (depth, filters))
        flat_out = T.reshape(Out, (pixels, filters))
        T.clear(acc)
        for step in T.Pipelined(T.ceildiv(depth, block_K), num_stages=stages):
            T.im2col(Image, patches, row, step, window, stride, 1, pad)
            T.copy(flat_filter[step * block_K, col * block_N], taps)
            T.gemm(patches, taps, acc)
        T.copy(acc, flat_out[row * block_M, col * block_N])
    return Out
