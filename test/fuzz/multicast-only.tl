# The producer halves a multicast tile by the block's rank, even where none of its addresses depends on the rank.
# RUN: %tlc %s -t sm_90 --choose cluster=2 --emit thread-ir | FileCheck %s
# RUN: %tlc %s -t sm_90 --choose cluster=2 --verify
# CHECK: multicast
import tilelang.language as T


@T.prim_func
def main(A: T.Tensor((512, 256), "float32"), B: T.Tensor((256, 127), "float32"), C: T.Tensor((8, 64), "float32")):
    with T.Kernel(2, 4, threads=64) as (bx, by):
        a = T.alloc_shared((128, 64), "float32")
        b = T.alloc_shared((64, 64), "float32")
        for k in T.Pipelined(4, num_stages=3):
            T.copy(A[by * 128, k * 64], a)
            T.copy(B[k * 64, bx * 64], b)
            for i in T.Parallel(64):
                C[by * 2 + bx, i] += a[i + 50, k]
        for i in T.Parallel(64):
            C[by * 2 + bx, i] += b[0, i]
