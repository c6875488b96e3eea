# Adjacent atomic additions stay single where the target has no vector form.
# RUN: for t in gfx942 sm_75; do %tlc %s -t $t --emit thread-ir; done | FileCheck %s --implicit-check-not=red.add
# RUN: %if amdgpu %{ %tlc %s -t gfx942 --emit sass | grep global_atomic_add_f32 %}
# CHECK-COUNT-2: atomic place=&B

import tilelang
import tilelang.language as T


@tilelang.jit
def accumulate(A, B):
    A: T.Tensor((32, 64), T.float32)
    B: T.Tensor((32, 64), T.float32)

    with T.Kernel(1):
        part = T.alloc_fragment((32, 64), T.float32)
        T.copy(A, part)
        T.atomic_add(B, part)
