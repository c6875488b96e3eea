# Tile operations and barriers under a test of the thread index involve only the threads that pass it.
# RUN: %tlc %s -t sm_80 --verify
import tilelang.language as T


@T.prim_func
def main(A: T.Tensor((2, 64), "int32"), B: T.Tensor((2, 64), "int32")):
    with T.Kernel(1, threads=128) as bx:
        warp = T.get_thread_binding() // 32
        low = T.alloc_shared((64,), "int32")
        high = T.alloc_fragment((64,), "int32")
        if warp < 3:
            if bx == 0 and warp > 0:
                T.copy(A[0, :], low)
                T.sync_threads()
                T.copy(low, B[0, :])
        else:
            T.copy(A[1, :], high)
            T.copy(high, B[1, :])
