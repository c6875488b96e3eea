# Fills run ahead on every generation, and the answer stays the reference's.
# RUN: %tlc %s -e product -t sm_90 --sm-count 4 --emit thread-ir | FileCheck %s --check-prefix=HOPPER
# RUN: %tlc %s -e product -t sm_80 --emit thread-ir | FileCheck %s --check-prefix=AMPERE
# RUN: %tlc %s -e product -t sm_75 --emit thread-ir | FileCheck %s --check-prefix=TURING
# RUN: %tlc %s -e product -t sm_90 --sm-count 4 --verify-each
# RUN: %tlc %s -e product -t sm_90 --sm-count 4 --verify --choose tma=0
# RUN: %tlc %s -e product -t sm_90 --verify --choose producer=0
# RUN: %tlc %s -e product -t sm_80 --verify -D K=64
# RUN: %tlc %s -e product -t sm_75 --verify
# RUN: %tlc %s -e product -t sm_90 --emit thread-ir -D stages=9 --remarks 2>&1 | FileCheck %s --check-prefix=TIGHT
# RUN: %tlc %s -e refilled -t sm_90 --emit thread-ir | FileCheck %s --check-prefix=STAYS
# RUN: %tlc %s -e masked -t sm_90 --emit thread-ir | FileCheck %s --check-prefix=MASKED
# RUN: %tlc %s -e masked -t sm_90 --verify
# RUN: %tlc %s -e masked -t sm_80 --verify

# HOPPER: threads=384, cluster=[2], launched_blocks=
# HOPPER: role=producer
# HOPPER: bulk.load.d2.multicast
# HOPPER: role=consumer
# HOPPER-NOT: sync{{$}}
# HOPPER: wgmma.m64n256k16
# HOPPER: wgmma.wait(1)
# HOPPER: stmatrix.x4
# HOPPER: bulk.store.d2

# AMPERE: shared float16[3, 128, 64]
# AMPERE: cp.async
# AMPERE: ldmatrix.x4
# AMPERE: mma.m16n8k16

# TURING: alloc a_next
# TURING: mma.m16n8k8

# TIGHT: [shared-memory-tight]
# STAYS-NOT: role=producer
# MASKED: role=producer
import tilelang
import tilelang.language as T


@tilelang.jit
def product(A, B, M=500, N=504, K=200, stages=3):
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C = T.empty((M, N), T.float16)
    with T.Kernel(T.ceildiv(N, 256), T.ceildiv(M, 128), threads=256) as (col, row):
        a = T.alloc_shared((128, 64), T.float16)
        b = T.alloc_shared((64, 256), T.float16)
        staged = T.alloc_shared((128, 256), T.float16)
        acc = T.alloc_fragment((128, 256), T.float32)
        T.clear(acc)
        for k in T.Pipelined(T.ceildiv(K, 64), num_stages=stages):
            T.copy(A[row * 128, k * 64], a)
            T.copy(B[k * 64, col * 256], b)
            T.gemm(a, b, acc)
        T.copy(acc, staged)
        T.copy(staged, C[row * 128, col * 256])
    return C


@tilelang.jit
def refilled(X):
    """Each step reads what the step before it wrote."""
    X: T.Tensor((9, 128), T.int32)
    with T.Kernel(1) as _:
        s = T.alloc_shared((128,), T.int32)
        for k in T.Pipelined(8, num_stages=3):
            T.copy(X[k, :], s)
            for i in T.Parallel(128):
                X[k + 1, i] = s[127 - i] + 1


@tilelang.jit
def masked(A, B, Keep, Rows):
    """A mask and a gather's indices, both held in fragments, steer the copies."""
    A: T.Tensor((64, 256), T.float16)
    B: T.Tensor((64, 64), T.float16)
    Keep: T.Tensor((8,), T.bool)
    Rows: T.Tensor((8, 32), T.int32)
    C = T.empty((64, 64), T.float32)
    with T.Kernel(1) as _:
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        keep = T.alloc_fragment((8,), T.bool)
        rows = T.alloc_fragment((32,), T.int32)
        acc = T.alloc_fragment((64, 64), T.float32)
        T.copy(Keep, keep)
        T.clear(acc)
        for k in T.Pipelined(8, num_stages=2):
            if keep[k]:
                T.copy(Rows[k, :], rows)
                T.copy(A[0, k * 32], a)
                for i, j in T.Parallel(32, 64):
                    b[i, j] = B[rows[i], j]
                T.gemm(a, b, acc)
        T.copy(acc, C)
    return C


# A slot that threads read needs a proxy fence before TMA refills it: hardware gives wrong results without one.
# RUN: %tlc %s -e summed -t sm_90 --emit thread-ir -o %t.tlir
# RUN: %tlc %t.tlir -t sm_90 --verify
# RUN: grep -v 'call fence.proxy' %t.tlir > %t.bad.tlir
# RUN: not %tlc %t.bad.tlir -t sm_90 --verify 2>&1 | FileCheck %s --check-prefix=UNFENCED
# UNFENCED: [missing-proxy-fence]
@tilelang.jit
def summed(X):
    X: T.Tensor((32, 128), T.int32)
    Y = T.empty((128,), T.int32)
    with T.Kernel(1) as _:
        s = T.alloc_shared((128,), T.int32)
        total = T.alloc_fragment((128,), T.int32)
        T.clear(total)
        for k in T.Pipelined(32, num_stages=2):
            T.copy(X[k, :], s)
            for i in T.Parallel(128):
                total[i] += s[i]
        T.copy(total, Y)
    return Y
