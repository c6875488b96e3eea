"""Sums an activation over each row."""

import activations
import tilelang
import tilelang.language as T


@tilelang.jit
def row_sum(X, width, activation, block_rows):
    rows = T.dynamic("rows")
    X: T.Tensor((rows, width), T.float32)
    Sums = T.empty((rows,), T.float32)
    apply = {"relu": activations.relu, "square": activations.square}[activation]

    with T.Kernel(T.ceildiv(rows, block_rows), threads=128) as b:
        x = T.alloc_fragment((block_rows, width), T.float32)
        sums = T.alloc_fragment((block_rows,), T.float32)
        T.copy(X[b * block_rows, 0], x)
        for i, j in T.Parallel(block_rows, width):
            x[i, j] = apply(x[i, j])
        T.reduce_sum(x, sums, dim=1)
        T.copy(sums, Sums[b * block_rows])
    return Sums
