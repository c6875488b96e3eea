# A program that places its own barriers may rely on which thread copies what: here each reads only its own part.
# RUN: %tlc %s -t sm_80 --verify
# RUN: %tlc %s -t sm_80 --emit cu | FileCheck %s --implicit-check-not __syncthreads
# CHECK: cp.async.cg

import tilelang
import tilelang.language as T


@tilelang.jit(pass_configs={"tl.disable_thread_storage_sync": True})
def own_rows(X: T.Tensor((1, 64, 8), T.float32), Y: T.Tensor((64,), T.float32)):
    with T.Kernel(1, threads=64):
        tx = T.get_thread_binding()
        early, late = T.alloc_shared((1, 64, 8), T.float32), T.alloc_shared((64, 8), T.float32)
        T.async_copy(X, early, loop_layout=T.Fragment((1, 64, 8), forward_thread_fn=lambda _, i, j: i))
        T.copy(X[0, :, :], late, loop_layout=T.Fragment((64, 8), forward_thread_fn=lambda i, j: i))
        T.ptx_wait_group(0)
        Y[tx] = early[0, tx, 7] + late[tx, 5]
