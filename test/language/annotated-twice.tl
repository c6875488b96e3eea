# A parameter may be annotated again. With the same type it is the same; another is an error once it has been used.
# RUN: %tlc %s -D length=38 -D used=True -t sm_90 --verify | FileCheck %s
# RUN: %tlc %s -D length=40 -D used=False -t sm_90 --verify | FileCheck %s
# RUN: not %tlc %s -D length=40 -D used=True -t sm_90 --verify 2>&1 | FileCheck %s --check-prefix=TENSOR
# RUN: not %tlc %s -D length=38 -D used=True -D kind=int64 -t sm_90 --verify 2>&1 | FileCheck %s --check-prefix=SCALAR
# CHECK: Y: 100% written; of those 100% finite, 100% compared
import tilelang
import tilelang.language as T


@tilelang.jit
def twice(X, n, length, used, kind=T.int32):
    X: T.Tensor((38,), T.int32)
    n: T.int32
    Y = T.empty((38,), T.int32)
    with T.Kernel(38, threads=1) as b:
        Y[b] = X[b] + n if used else 0
    # TENSOR: :[[@LINE+1]]:{{[0-9]+}}: error: 'X' is also used with the type that it had before this
    X: T.Tensor((length,), T.int32)
    # SCALAR: :[[@LINE+1]]:{{[0-9]+}}: error: 'n' is also used with the type that it had before this
    n: kind
    with T.Kernel(38, threads=1) as b:
        Y[b] += X[b] + n
    return Y
