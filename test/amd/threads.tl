# Code for warps of 32, barriers over part of a block and loops that threads leave at different times keep their meaning.
# RUN: for t in gfx942 gfx1100; do %tlc %s -t $t --verify || exit 1; done | FileCheck %s
# RUN: %if amdgpu && ocml %{ %tlc %s -t gfx90a,gfx942,gfx950,gfx1100,gfx1201 -o %t.hsaco %}
# RUN: %if hipcc %{ %tlc %s -t gfx90a -o %t.hip && \
# RUN:   env -u ROCM_PATH PATH=/usr/bin:/bin:$PATH hipcc --offload-arch=gfx90a -c %t.hip -o %t.o %}
# CHECK-COUNT-2: Y: 100% written; of those 100% finite, 100% compared

import tilelang
import tilelang.language as T


@tilelang.jit
def lanes(X):
    X: T.Tensor((256,), T.float32)
    Y = T.empty((6, 256), T.float32)

    with T.Kernel(1, threads=256):
        me = T.get_thread_binding()
        s = T.alloc_shared((256,), T.float32)
        x = X[me]
        Y[0, me] = T.shfl_xor(x, 16) + T.shfl_down(x, 3) + T.shfl_up(x, 5, width=8) + T.shfl_sync(x, 7)
        Y[1, me] = T.warp_reduce_max(x)
        Y[2, me] = T.popcount(T.ballot(x > 0)) + T.any_sync(me == 40) + T.all_sync(me != 70)
        s[me] = x
        if me >= 32 and me < 160:
            s[me] = T.tanh(x) + T.exp(x)
            T.sync_threads()
            s[me] = s[191 - me]
        Y[3, me] = s[me]
        for step in T.serial(me % 3):
            s[me] = s[255 - me] + 1
        Y[4, me] = s[me]
        Y[5, me] = T.get_lane_idx() + 100 * T.get_warp_idx()
        T.device_assert(x == x, "not a number")
        if x > 1e9:
            T.print(x)
    return Y
