# The simulator counts no bank conflict in a matmul, whichever axes are contiguous; but it does with plain rows.
# RUN: for t in gfx942 gfx950 gfx1100 gfx1201; do for order in 0 1 2 3; do for K in 32 64; do \
# RUN:   %tlc %s -t $t -D order=$order -D K=$K --run --on simulator --remarks || exit 1; done; done; done > %t 2>&1
# RUN: not grep bank-conflicts %t
# RUN: %tlc %s -t gfx942 -D order=1 -D K=64 --disable-pass assign-shared-layouts --disable-pass avoid-bank-conflicts \
# RUN:   --run --on simulator --remarks 2>&1 | FileCheck %s

import tilelang
import tilelang.language as T


@tilelang.jit
def matmul(A, B, order, K):
    A: T.Tensor((128, 128), T.float16)
    B: T.Tensor((128, 128), T.float16)
    C = T.empty((128, 128), T.float16)
    turn_a, turn_b = order >= 2, order % 2 == 1

    with T.Kernel(1, threads=256):
        a = T.alloc_shared((K, 128) if turn_a else (128, K), T.float16)
        b = T.alloc_shared((128, K) if turn_b else (K, 128), T.float16)
        c = T.alloc_fragment((128, 128), T.float32)
        T.clear(c)
        for k in T.Pipelined(128 // K, num_stages=2):
            T.copy(A[k * K, 0] if turn_a else A[0, k * K], a)
            T.copy(B[0, k * K] if turn_b else B[k * K, 0], b)
            # CHECK: banks.tl:[[@LINE+1]]:{{.*}} passes through shared memory here{{.*}} [bank-conflicts]
            T.gemm(a, b, c, transpose_A=turn_a, transpose_B=turn_b)
        T.copy(c, C)
    return C
