"""Quantises to float8, with a scale for each group of columns that maps its largest value to the largest float8."""

import tilelang
import tilelang.language as T


@tilelang.jit
def cast_float8(X, M=4096, N=4096, group=128, rows=8, dtype=T.float32):
    X: T.Tensor((M, N), dtype)
    Y = T.empty((M, N), T.float8_e4m3fn)
    Scale = T.empty((M, T.ceildiv(N, group)), T.float32)
    largest = 448.0

    with T.Kernel(T.ceildiv(N, group), T.ceildiv(M, rows)) as (col, row):
        x = T.alloc_fragment((rows, group), T.float32)
        scale = T.alloc_fragment((rows,), T.float32)
        T.copy(X[row * rows, col * group], x)
        T.reduce_absmax(x, scale, dim=1)
        for i in T.Parallel(rows):
            scale[i] = T.max(scale[i], 1e-4) / largest
            Scale[row * rows + i, col] = scale[i]
        for i, j in T.Parallel(rows, group):
            Y[row * rows + i, col * group + j] = T.clamp(x[i, j] / scale[i], -largest, largest)
    return Y, Scale
