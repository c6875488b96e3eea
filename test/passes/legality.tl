# Programs at the edge of what a pass may transform.

# A producer keeps the assumption that lets TMA make its copy.
# RUN: %tlc %s -e assumed -t sm_90 --verify --input column=24
# RUN: %tlc %s -e assumed -t sm_90 --emit thread-ir | FileCheck %s --check-prefix=ASSUMED
# ASSUMED: bulk.load.d2({{.*}}, A_map

# A tensor map is built at the launch, so a guard in the kernel does not show that its tensor has elements.
# RUN: %tlc %s -e guarded_size -t sm_90 --emit thread-ir | FileCheck %s --check-prefix=GUARDED
# GUARDED: tensor=A
# GUARDED: kernel condition=not
# GUARDED-NOT: tensor=A

# Where the guard on data fails, the other side runs once, and not once for each range of threads.
# RUN: %tlc %s -e otherwise -t sm_80 --verify

# No barrier over the block comes between groups that wait for each other, and one sees what the other wrote.
# RUN: %tlc %s -e handed -t sm_90 --verify

# A copy stays behind the atomic that gives its address.
# RUN: %tlc %s -e merged -t sm_80 --verify

# A running sum of only some rows is left as it is.
# RUN: %tlc %s -e sums -t sm_90 --emit tile-ir --stop-after defer-sums | FileCheck %s --check-prefix=SUMS
# SUMS-NOT: _part

# Blocks that spin on one another keep their order.
# RUN: %tlc %s -e spins -t sm_80 --emit thread-ir | FileCheck %s --check-prefix=SPINS
# SPINS: grid=[4, 4]

# An operation reads its origins and its flag before it overwrites them.
# RUN: %tlc %s -e view_origin -t sm_80 --verify
# RUN: %tlc %s -e sum_origin -t sm_80 --verify
# RUN: %tlc %s -e own_clear -t sm_90 --verify

# A condition on the thread and on data gives its range under a name too.
# RUN: %tlc %s -e named_guard -t sm_80 --verify

# A loop that reads back its own atomic update has no replicas.
# RUN: %tlc %s -e read_back -t sm_80 --verify
import tilelang
import tilelang.language as T


@tilelang.jit
def assumed(A, B, column: T.int32):
    A: T.Tensor((64, 512), T.float16)
    B: T.Tensor((256, 64), T.float16)
    C = T.empty((64, 64), T.float32)
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((64, 64), T.float16)
        b = T.alloc_shared((64, 64), T.float16)
        acc = T.alloc_fragment((64, 64), T.float32)
        T.assume(column % 8 == 0)
        T.clear(acc)
        for k in T.Pipelined(4, num_stages=2):
            T.copy(A[0, column + k * 64], a)
            T.copy(B[k * 64, 0], b)
            T.gemm(a, b, acc)
        T.copy(acc, C)
    return C


@tilelang.jit
def guarded_size(A, B):
    n = T.dynamic("n")
    m = T.dynamic("m")
    A: T.Tensor((n, 64), T.float32)
    B: T.Tensor((m, 64), T.float32)
    C = T.empty((64, 64), T.float32)
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((64, 64), T.float32)
        acc = T.alloc_fragment((64, 64), T.float32)
        T.copy(B[0, 0], acc)
        if n > 0:
            for k in T.Pipelined(4, num_stages=2):
                T.copy(A[k * 64, 0], a)
                for i, j in T.Parallel(64, 64):
                    acc[i, j] += a[j, i]
        T.copy(acc, C)
    return C


@tilelang.jit
def otherwise(A):
    A: T.Tensor((256,), T.float32)
    C = T.empty((256,), T.float32)
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((256,), T.float32)
        T.copy(A, a)
        go = A[0] > 1000
        if T.get_thread_binding() < 64 and go:
            T.clear(a)
        else:
            T.cumsum(a)
        T.copy(a, C)
    return C


@tilelang.jit
def handed(A):
    A: T.Tensor((256, 64), T.float32)
    C = T.empty((4, 64), T.float32)
    with T.Kernel(1, threads=128):
        row = T.alloc_shared((2,), T.int32)
        ready = T.alloc_barrier([64, 64])
        if T.get_thread_binding() < 64:
            T.fill(row, 0)
            T.barrier_arrive(ready[0])
            T.barrier_wait(ready[1], 0)
            for k in T.Pipelined(4, num_stages=2):
                T.copy(A[row[0] + k, 0:64], C[k, 0:64])
        else:
            T.barrier_wait(ready[0], 0)
            row[0] = 7
            T.barrier_arrive(ready[1])
    return C


@tilelang.jit
def merged(A):
    A: T.Tensor((16, 1024), T.float32)
    Count = T.empty((1,), T.int32)
    C = T.empty((16, 32), T.float32)
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((16, 32), T.float32)
        acc = T.alloc_fragment((16, 32), T.float32)
        Count[0] = 0
        T.clear(acc)
        for k in T.Pipelined(16, num_stages=2):
            shift = T.atomic_add(Count[0], 0, return_prev=True)
            T.copy(A[0, k * 32 + shift], a)
            for i, j in T.Parallel(16, 32):
                acc[i, j] += a[i, j]
        T.copy(acc, C)
    return C, Count


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def sums(A, B):
    A: T.Tensor((64, 64), T.float16)
    B: T.Tensor((256, 64), T.float16)
    C = T.empty((32,), T.float32)
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((64, 64), T.float16)
        b = T.alloc_shared((64, 64), T.float16)
        acc = T.alloc_fragment((64, 64), T.float32)
        s = T.alloc_fragment((64,), T.float32)
        t = T.alloc_fragment((32,), T.float32)
        T.copy(A, a)
        T.clear(t)
        for k in T.Pipelined(4, num_stages=2):
            T.copy(B[k * 64, 0], b)
            T.gemm(a, b, acc, clear_accum=True)
            T.reduce_sum(acc, s, dim=1)
            for i in T.Parallel(32):
                t[i] = t[i] + s[i]
        T.copy(t, C)
    return C


@tilelang.jit
def spins(Done):
    Done: T.Tensor((4, 4), T.int32)
    with T.Kernel(4, 4, threads=1) as (row, column):
        seen = T.alloc_var(T.int32)
        while row > 0 and seen == 0:
            seen = T.atomic_add(Done[row - 1, column], 0, return_prev=True)
        T.atomic_add(Done[row, column], 1)


@tilelang.jit
def view_origin(A):
    A: T.Tensor((64,), T.int32)
    C = T.empty((8, 8), T.int32)
    with T.Kernel(1, threads=32):
        f = T.alloc_fragment((64,), T.int32)
        g = T.reshape(f, (8, 8))
        for i in T.Parallel(64):
            f[i] = i % 3 + 1
        T.copy(A[0:8], g[f[8], 0:8])
        T.fill(g[f[0] - 1, :], 5)
        T.copy(g, C)
    return C


@tilelang.jit
def sum_origin(A):
    A: T.Tensor((8, 64), T.int32)
    C = T.empty((8, 64), T.int32)
    with T.Kernel(1, threads=32):
        s = T.alloc_shared((8, 64), T.int32)
        r = T.alloc_shared((2, 64), T.int32)
        for i, j in T.Parallel(8, 64):
            s[i, j] = 1
        T.clear(r)
        T.reduce_sum(s, r[r[0, 0], :], dim=0)
        T.copy(r, C[0:2, :])
    return C


@tilelang.jit
def own_clear(A, B):
    A: T.Tensor((64, 64), T.float16)
    B: T.Tensor((64, 64), T.float16)
    C = T.empty((64, 64), T.float32)
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((64, 64), T.float16)
        b = T.alloc_shared((64, 64), T.float16)
        acc = T.alloc_fragment((64, 64), T.float32)
        flag = T.alloc_fragment((64,), T.float32)
        T.copy(A, a)
        T.copy(B, b)
        T.fill(acc, 1)
        T.reduce_max(acc, flag, dim=1)
        T.gemm(a, b, acc, clear_accum=flag[40] > 0)
        T.gemm(b, a, acc, clear_accum=acc[3, 3] > 100)
        T.copy(acc, C)
    return C


@tilelang.jit
def named_guard(A):
    A: T.Tensor((256,), T.float32)
    C = T.empty((256,), T.float32)
    with T.Kernel(1, threads=128):
        s = T.alloc_shared((256,), T.float32)
        T.copy(A, s)
        go = T.get_thread_binding() < 64 and A[0] < 1000
        if go:
            for i in T.Parallel(256):
                s[i] += 1
        T.copy(s, C)
    return C


@tilelang.jit
def read_back(A):
    A: T.Tensor((64, 64), T.float32)
    C = T.empty((64,), T.float32)
    with T.Kernel(1, threads=128):
        f = T.alloc_fragment((64, 64), T.float32)
        m = T.alloc_fragment((64,), T.float32)
        s = T.alloc_shared((64,), T.float32)
        T.copy(A, f)
        T.clear(s)
        T.reduce_max(f, m, dim=1)
        for i in T.Parallel(64):
            T.atomic_add(s[i], m[i])
            m[i] = s[i]
        T.copy(m, C)
    return C
