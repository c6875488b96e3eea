# Buffer loads of each width check their bounds in hardware. With a dynamic row length an offset may pass their reach.
# RUN: %tlc %s -t gfx942 -D N=40 --emit thread-ir | FileCheck %s
# RUN: %tlc %s -t gfx942 -D N=40 --verify
# RUN: %if amdgpu %{ %tlc %s -t gfx942,gfx1100 -D N=40 -o %t.hsaco %}
# RUN: %tlc %s -t gfx942 -D N=dynamic --emit thread-ir | not grep buffer.load

# CHECK: call buffer.load.b128({{.*}}, &A[{{.*}} < {{.*}})
# CHECK: call buffer.load.b64({{.*}}, &B[{{.*}} < {{.*}})
# CHECK: call buffer.load.b32({{.*}}, &C[{{.*}} < {{.*}})

import tilelang
import tilelang.language as T


@tilelang.jit
def add(A, B, C):
    N = T.const("N")
    M = T.dynamic("M")
    A: T.Tensor((M, N), T.float32)
    B: T.Tensor((M, N), T.float16)
    C: T.Tensor((M, N), T.int8)
    D = T.empty((M, N), T.float32)

    with T.Kernel(T.ceildiv(M, 8)) as row:
        a = T.alloc_fragment((8, 64), T.float32)
        b = T.alloc_fragment((8, 64), T.float16)
        c = T.alloc_fragment((8, 64), T.int8)
        T.copy(A[row * 8, 0], a)
        T.copy(B[row * 8, 0], b)
        T.copy(C[row * 8, 0], c)
        for i, j in T.Parallel(8, 64):
            D[row * 8 + i, j] = a[i, j] + b[i, j] + c[i, j]
    return D
