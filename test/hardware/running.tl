# The compiler's own copies of a fragment never meet a product that the source has left running.
# RUN: for form in narrow slice view operand turned mixed jump; do \
# RUN:   %tlc %s -e copied -D form=$form -t sm_90 --verify --remarks 2>&1 | FileCheck %s || exit 1; done
# CHECK: remark: this product completes at once; {{.*}} [product-waits]
#
# RUN: %tlc %s -e copied -D form=plain -t sm_90 --emit thread-ir | FileCheck %s --check-prefix=PLAIN
# PLAIN:     call wgmma.commit
# PLAIN-NOT: call wgmma.wait
# PLAIN:     D[
# PLAIN:     call wgmma.wait(0)
#
# RUN: for form in scalar branch write range parallel untaken unread ranges empty waiting loop; do \
# RUN:   %tlc %s -e late -D form=$form -t sm_90 --verify || exit 1; done
#
# A wait that may not run leaves the last one to hold the uses of the sums back.
# RUN: %tlc %s -e late -D form=unread -t sm_90 --emit thread-ir | FileCheck %s --check-prefix=PINNED
# PINNED-COUNT-2: call wgmma.wait(0)
# PINNED-NEXT:    for r
# PINNED-NEXT:      call pin.f32.x4(&acc[
#
# A product that completes at once keeps its loop's producer.
# RUN: %tlc %s -e pipelined -t sm_90 --verify
# RUN: %tlc %s -e pipelined -t sm_90 --emit cu | grep cp.async.bulk.tensor
import tilelang
import tilelang.language as T


@tilelang.jit
def copied(A, B, form):
    A: T.Tensor((3, 128, 32), T.float16)
    B: T.Tensor((3, 64, 32), T.float16)
    C = T.empty((128, 128), T.float32)
    D = T.empty((128, 128), T.float32)
    with T.Kernel(1, threads=256):
        a = T.alloc_shared((3, 128, 32), T.float16)
        b = T.alloc_shared((3, 64, 32), T.float16)
        held_a = T.alloc_fragment((3, 128, 32), T.float16)
        wide = T.alloc_fragment((128, 128), T.float32)
        flat = T.alloc_fragment((128 * 64,), T.float32)
        acc = T.alloc_fragment((128, 64), T.bfloat16 if form == "narrow" else T.float32)
        other = T.alloc_shared((128, 128), T.float32)
        T.copy(A, a)
        T.copy(B, b)
        T.copy(A, held_a)
        T.clear(wide)
        T.clear(flat)
        T.clear(acc)
        for k in T.serial(3):
            if form == "slice":
                T.wgmma_gemm(a[k, :, :], b[k, :, :], wide[:, 64:128], transpose_B=True)
            elif form == "view":
                T.wgmma_gemm(a[k, :, :], b[k, :, :], T.reshape(flat, (128, 64)), transpose_B=True)
            elif form == "operand":
                T.wgmma_gemm(held_a[k, :, :], b[k, :, :], acc, transpose_B=True)
            elif form == "turned":
                T.wgmma_gemm(T.reshape(held_a, (3, 32, 128))[k, :, :], b[k, :, :], acc, transpose_A=True, transpose_B=True)
            elif form == "mixed":
                T.wgmma_gemm(a[0, :, :], a[k, :, :], wide, transpose_B=True)
                T.wgmma_gemm(a[k, :, :], b[k, :, :], wide[:, 64:128], transpose_B=True)
            else:
                T.wgmma_gemm(a[k, :, :], b[k, :, :], acc, transpose_B=True)
        T.fill(other, 1)
        T.copy(other, D)
        T.wait_wgmma(0)
        if form == "jump" and T.get_thread_binding() % 3 == 0:
            T.thread_return()
        if form == "jump":
            C[0, T.get_thread_binding() // 2] = acc[T.get_thread_binding() // 2, 1]
        elif form == "view":
            T.copy(T.reshape(flat, (128, 64)), C[:, 0:64])
        elif form in ("slice", "mixed"):
            T.copy(wide, C)
        else:
            T.copy(acc, C[:, 0:64])
    return C, D


@tilelang.jit
def late(A, B, form):
    A: T.Tensor((128, 256), T.float16)
    B: T.Tensor((128, 256), T.float16)
    C = T.empty((2, 128, 128), T.float32)
    with T.Kernel(1, threads=256):
        tx = T.get_thread_binding()
        a = T.alloc_shared((128, 256), T.float16)
        b = T.alloc_shared((128, 256), T.float16)
        acc = T.alloc_fragment((128, 128), T.float32)
        out = T.alloc_fragment((128, 128), T.float32)
        T.copy(A, a)
        T.copy(B, b)
        T.wgmma_gemm(a, b, acc, transpose_B=True, clear_accum=True)
        if form == "scalar":
            for k in T.serial(2):
                T.wait_wgmma(0)
                C[k, tx // 2, tx % 2] = acc[tx // 2, k]
        elif form == "branch":
            if A[0, 0] > -1000:
                T.wait_wgmma(0)
                C[0, tx // 2, tx % 2] = acc[tx // 2, 1]
            T.wait_wgmma(0)
        elif form == "write":
            for k in T.serial(2):
                T.wait_wgmma(0)
                acc[tx // 2, tx % 2 + k] = 3
            T.copy(acc, C[0, :, :])
        elif form == "range":
            if tx < 128:
                T.wait_wgmma(0)
                T.copy(acc[0:64, :], C[0, 0:64, :])
            T.wait_wgmma(0)
        elif form == "parallel":
            for i, j in T.Parallel(128, 128):
                T.wait_wgmma(0)
                C[0, i, j] = acc[j, i] + acc[i, j]
        elif form == "untaken":
            if A[0, 0] > 1000:
                T.wait_wgmma(0)
            if A[0, 0] > 1000:
                acc[tx // 2, tx % 2] = 3
            T.wait_wgmma(0)
            T.copy(acc, C[0, :, :])
        elif form == "unread":
            if A[0, 0] > 1000:
                T.wait_wgmma(0)
            if A[0, 0] > 1000:
                C[1, tx // 2, tx % 2] = acc[tx // 2, 1]
        elif form == "ranges":
            if tx < 128:
                T.wait_wgmma(0)
            if tx < 128:
                T.fill(acc[0:64, :], 3)
        elif form == "empty":
            for i in T.Parallel(T.if_then_else(A[0, 0] > 1000, 2, 0)):
                acc[i * 5, 3] = 1
        elif form == "waiting":
            T.gemm(b, a[0:64, :], acc[:, 0:64], transpose_B=True)
        else:
            for k in T.serial(2):
                T.wait_wgmma(0)
                for i, j in T.Parallel(128, 128):
                    out[i, j] = acc[j, i] + acc[i, j]
                T.copy(out, C[k, :, :])
        if form in ("unread", "ranges", "empty", "waiting"):
            T.wait_wgmma(0)
            T.copy(acc, C[0, :, :])
    return C


@tilelang.jit
def pipelined(A, B):
    A: T.Tensor((128, 512), T.float16)
    B: T.Tensor((64, 512), T.float16)
    C = T.empty((128, 128), T.float32)
    with T.Kernel(1, threads=256):
        a = T.alloc_shared((128, 64), T.float16)
        b = T.alloc_shared((64, 64), T.float16)
        wide = T.alloc_fragment((128, 128), T.float32)
        T.clear(wide)
        for k in T.Pipelined(8, num_stages=3):
            T.copy(A[0, k * 64], a)
            T.copy(B[0, k * 64], b)
            T.wgmma_gemm(a, b, wide[:, 64:128], transpose_B=True)
            T.wait_wgmma(0)
        T.copy(wide, C)
    return C
