# Without the compiler's barriers a transpose races, whatever the schedule.
# RUN: %tlc %s -t sm_90 --verify-each | FileCheck %s --check-prefix=CLEAN
# RUN: for seed in 0 1 2; do not %tlc %s -t sm_90 --seed $seed --disable-pass place-barriers --verify 2>&1 | FileCheck %s; done
# CLEAN: the answer is the same after each of {{[0-9]+}} passes
# CLEAN: Y: 100% written; of those 100% finite, 100% compared
import tilelang
import tilelang.language as T


@tilelang.jit
def transpose(X):
    X: T.Tensor((100, 70), T.float32)
    Y = T.empty((70, 100), T.float32)
    with T.Kernel(T.ceildiv(70, 32), T.ceildiv(100, 32), threads=128) as (x, y):
        tile = T.alloc_shared((32, 32), T.float32)
        T.copy(X[y * 32, x * 32], tile)
        for i, j in T.Parallel(32, 32):
            Y[x * 32 + i, y * 32 + j] = tile[j, i]
    return Y


# CHECK: barriers.tl:{{16|18}}:{{.*}} error: data race on tile[{{[0-9]+, [0-9]+}}]: {{.*}} by thread {{.*}} (in thread
# CHECK: barriers.tl:{{16|18}}:{{.*}} note: it is {{read|written}} here
