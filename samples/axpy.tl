"""Y += alpha X, in place, with a scalar that arrives at run time."""

import tilelang
import tilelang.language as T


@tilelang.jit
def axpy(X, Y, alpha: T.float32, N=1 << 20, block=1024):
    X: T.Tensor((N,), T.float32)
    Y: T.Tensor((N,), T.float32)

    with T.Kernel(T.ceildiv(N, block)) as b:
        for i in T.Parallel(block):
            Y[b * block + i] += alpha * X[b * block + i]
