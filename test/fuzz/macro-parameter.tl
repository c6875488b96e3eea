# A macro's parameter belongs to one call, so rebinding it inside a caller's loop is no mistake.
# RUN: %tlc %s -t sm_80 --verify -Werror
import tilelang.language as T


@T.prim_func
def main(A: T.Tensor((32,), "int32")):
    with T.Kernel(1, threads=32):
        tx = T.get_thread_binding()
        for _ in T.serial(3):
            A[tx] = T.warp_reduce_sum(A[tx])
