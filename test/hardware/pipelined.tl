# A plain product in a pipelined loop keeps its sums in tensor memory on sm_100, and says why where it cannot.
# DEFINE: %{gemm} = %tlc %s -e gemm -t sm_100 --sm-count 2
# RUN: %{gemm} --emit tile-ir --stop-after await-tensor-products | FileCheck %s
# RUN: for mode in continue break clear empty read; do \
# RUN:   %tlc %s -e jumps -t sm_100 --verify --input n=2 -D mode="'$mode'" || exit 1; done
# RUN: %{gemm} --verify-each
# RUN: %{gemm} --verify --choose cluster=2 -D threads=256
# RUN: %{gemm} --emit cu --choose cluster=2 | FileCheck %s --check-prefix=BOTH
# RUN: %{gemm} --verify --choose producer=0 -D M=100 -D N=72 -D dtype=int8 -D sums=int32
# RUN: %{gemm} --verify --choose tma=0 -D K=dynamic --input K=200 -D M=128 -D N=288 -D columns=288
# RUN: %{gemm} --verify --disable-pass await-tensor-products -D dtype=float8_e4m3fn -D M=128
# RUN: %{gemm} --verify -D rows=64 -D M=100 -D threads=256
# RUN: %{gemm} --emit cu -D rows=64 | FileCheck %s --check-prefix=HALF
# RUN: %tlc %s -e chained -t sm_100 --verify
# RUN: %tlc %s -e chained -t sm_100 --verify -D rows=64 --choose tcgen05=1
# RUN: %tlc %s -e chained -t sm_100 --emit cu | FileCheck %s --check-prefix=CHAINED
# RUN: %{gemm} --emit cu --remarks -D rows=96 2>&1 | FileCheck %s --check-prefixes=ROWS,WARPS
# RUN: %{gemm} --emit cu --remarks -D columns=528 -D threads=512 2>&1 | FileCheck %s --check-prefixes=FULL,WARPS
# RUN: %{gemm} --emit cu --choose tcgen05=0 | FileCheck %s --check-prefix=WARPS
# RUN: %tlc %s -e gemm -t sm_103 --emit cu -D dtype=int8 -D sums=int32 | FileCheck %s --check-prefix=WARPS
# RUN: %tlc %s -e gemm -t sm_120 --emit cu | FileCheck %s --check-prefixes=WARPS,RINGS
# RUN: %tlc %s -e gemm -t sm_120 --verify
# RUN: %if nvrtc %{ %{gemm} --choose cluster=2 -o %t.cubin && %tlc %s -e chained -t sm_100 -o %t.cubin %}

# The loop waits for no product. The issuing thread's products release each slot, and the first of them clears the sums.
# CHECK: role=producer
# CHECK: engine=bulk
# CHECK: role=consumer
# CHECK-NOT: fill destination
# CHECK: call mbarrier.wait(&a_full
# CHECK-NEXT: gemm {{.*}} c=c_sums, {{.*}}clear=k{{.*}} == 0
# CHECK-NOT: mbarrier.wait
# CHECK: call tcgen05.commit(&a_empty
# CHECK: call tcgen05.commit(&products_done
# CHECK-NEXT: call mbarrier.wait(&products_done
# CHECK: copy source=c_sums, destination=c

# BOTH-DAG: tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.multicast::cluster
# BOTH-DAG: st.global.v8.b32
# The instruction descriptor: float32 sums (1 << 4), N / 8 << 17 and M / 16 << 24.
# HALF: tl_tcgen05_mma_f16<{{.*}}{{67895312|0x40c0010}}
# CHAINED: tl_tcgen05_mma_f16_ts
# ROWS: this product does not use tcgen05: the rows are neither 64 nor a multiple of 128
# FULL: this product does not use tcgen05: it needs 528 columns of tensor memory, and 512 are left
# WARPS-DAG: mma.sync
# RINGS-DAG: cp.async.bulk.tensor.2d.shared::cta
import tilelang
import tilelang.language as T


@tilelang.jit
def gemm(A, B, M=512, N=96, K=320, rows=128, columns=48, threads=128, dtype=T.float16, sums=T.float32):
    A: T.Tensor((M, K), dtype)
    B: T.Tensor((N, K), dtype)
    C = T.empty((M, N), sums)
    with T.Kernel(T.ceildiv(N, columns), T.ceildiv(M, rows), threads=threads) as (x, y):
        a, b = T.alloc_shared((rows, 64), dtype), T.alloc_shared((columns, 64), dtype)
        c = T.alloc_fragment((rows, columns), sums)
        T.clear(c)
        for k in T.Pipelined(T.ceildiv(K, 64), num_stages=2):
            T.copy(A[y * rows, k * 64], a)
            T.copy(B[x * columns, k * 64], b)
            T.gemm(a, b, c, transpose_B=True)
        T.copy(c, C[y * rows, x * columns])
    return C


@tilelang.jit
def chained(Q, K, V, rows=128):
    """Each iteration reads one accumulator and rescales the other, so both come back to registers."""
    Q: T.Tensor((rows, 32), T.float16)
    K: T.Tensor((96, 32), T.float16)
    V: T.Tensor((96, 32), T.float16)
    O = T.empty((rows, 32), T.float32)
    with T.Kernel(1, threads=128) as _:
        q = T.alloc_shared((rows, 32), T.float16)
        k, v = T.alloc_shared((32, 32), T.float16), T.alloc_shared((32, 32), T.float16)
        scores, out = T.alloc_fragment((rows, 32), T.float32), T.alloc_fragment((rows, 32), T.float32)
        weights, most = T.alloc_fragment((rows, 32), T.float16), T.alloc_fragment((rows,), T.float32)
        T.copy(Q, q)
        T.fill(out, 1)
        for n in T.Pipelined(3, num_stages=2):
            T.copy(K[n * 32, 0], k)
            T.clear(scores)
            T.gemm(q, k, scores, transpose_B=True)
            T.reduce_max(scores, most)
            for i, j in T.Parallel(rows, 32):
                weights[i, j] = scores[i, j] - most[i]
                out[i, j] *= 0.5
            T.copy(V[n * 32, 0], v)
            T.gemm(weights, v, out)
        T.copy(out, O)
    return O


@tilelang.jit
def jumps(A, B, n: T.int32, mode="continue"):
    """Loops that end early, run no iteration, or clear their sums midway."""
    A: T.Tensor((128, 256), T.float16)
    B: T.Tensor((256, 32), T.float16)
    C = T.empty((3, 128, 32), T.float32)
    with T.Kernel(1, threads=128) as _:
        a, b = T.alloc_shared((128, 64), T.float16), T.alloc_shared((64, 32), T.float16)
        c = T.alloc_fragment((128, 32), T.float32)
        T.clear(c)
        for r in T.serial(3):
            if mode == "empty": T.clear(c)
            for k in T.Pipelined(n * r if mode == "empty" else 4, num_stages=2):
                if mode == "continue":
                    if k == r: continue
                T.copy(A[0, k * 64], a)
                T.copy(B[k * 64, 0], b)
                T.gemm(a, b, c, clear_accum=(k == n) if mode == "clear" else False)
                if mode == "break":
                    if k == r: break
                if mode == "read":
                    T.copy(c, C[r, :, :])
                    if k == r: break
            T.copy(c, C[r, :, :])
    return C
