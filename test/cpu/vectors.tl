# An interior tile runs a loop with no checks, an edge a masked one, and neither calls the C library for `exp`.
# RUN: %tlc %s -t cpu --emit ll | FileCheck %s --implicit-check-not=@expf --implicit-check-not=gather
# RUN: %tlc %s -t cpu --cpu %oldest_cpu -o %t.o
import tilelang
import tilelang.language as T


@tilelang.jit
def grow(X):
    n = T.dynamic("n")
    X: T.Tensor((n,), T.float32)
    # CHECK: define hidden i32 @grow_kernel(
    with T.Kernel(T.ceildiv(n, 256)) as b:
        for i in T.Parallel(256):
            # CHECK-DAG: = load <{{8|16}} x float>
            # CHECK-DAG: store <{{8|16}} x float>
            # CHECK-DAG: call <{{8|16}} x float> @llvm.masked.load
            # CHECK-DAG: call void @llvm.masked.store
            X[b * 256 + i] = T.exp(X[b * 256 + i])
