# RUN: %tlc %s --emit tile-ir 2>&1 | FileCheck %s
import tilelang
import tilelang.language as T


@tilelang.jit
def kernel(Total):
    Total: T.Tensor((2,), T.int32)
    with T.Kernel(1, threads=32) as _:
        mine = T.alloc_local((2,), T.int32)
        T.fill(mine, 1)
        # CHECK: local-atomic.tl:[[@LINE+1]]:9: warning: every thread applies {{.*}} [local-tile-atomic]
        T.atomic_add(Total, mine)
