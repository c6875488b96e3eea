# Fragments that shared memory cannot hold beside the program's own tiles are converted a slab at a time.
# RUN: %tlc %s -t sm_75 --verify
import tilelang.language as T


@T.prim_func
def main(A: T.Tensor((100, 100), "int32"), B: T.Tensor((100, 100), "int32"), C: T.Tensor((120, 128), "int32")):
    with T.Kernel(1, threads=256):
        ballast = T.alloc_shared((110, 128), "int32")
        x = T.alloc_fragment((100, 100), "int32")
        y = T.alloc_fragment((100, 100), "int32")
        T.copy(C[10, 0], ballast)
        T.copy(A, x)
        for i, j in T.Parallel(100, 100):
            y[i, j] = x[i, j] + j
        for i, j in T.Parallel(100, 100):
            y[j, i] += x[i, j] * 3
        for i, j in T.Parallel(103, 100):
            if i >= 3:
                x[(i - 3) * 7 % 100, j] -= y[i - 3, 99 - j]
        T.copy(x, B)
        T.copy(ballast, C[0, 0])
