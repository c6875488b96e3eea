# A declared schedule is built as it is written: roles, registers, slots, scopes and stages. It changes no result.
# RUN: %tlc %s -e two_accumulators -t sm_100 --verify 2>&1 | FileCheck %s --check-prefix=QUIET
# RUN: %tlc %s -e two_accumulators -t sm_100 --emit tile-ir --stop-after follow-schedule | FileCheck %s --check-prefix=TENSOR
# RUN: %tlc %s -e two_accumulators -t sm_100 -o %t.cubin
# RUN: %tlc %s -e chained -t sm_90 --verify-each 2>&1 | FileCheck %s --check-prefix=QUIET
# RUN: %tlc %s -e chained -t sm_90 --emit tile-ir --stop-after follow-schedule | FileCheck %s --check-prefix=STAGES
# RUN: %tlc %s -e chained -t sm_90 -o %t.cubin
# RUN: %tlc %s -e chained -t sm_90 --verify --choose tma=0 2>&1 | FileCheck %s --check-prefix=QUIET
# QUIET-NOT: warning
# QUIET: 100% written; of those 100% finite, 100% compared

# The schedule is part of the IR's text.
# RUN: %tlc %s -e chained -t sm_90 --emit tile-ir --passes none -o %t.tlir
# RUN: %tlc %t.tlir -t sm_90 --emit tile-ir --stop-after follow-schedule | FileCheck %s --check-prefix=STAGES

# Where it is not followed, its depths are the stages of the compiler's own rings.
# RUN: %tlc %s -e chained -t sm_90 --choose schedule=0 --emit tile-ir --stop-after assign-roles | FileCheck %s --check-prefix=OWN
# RUN: %tlc %s -e chained -t sm_80 --verify --remarks 2>&1 | FileCheck %s --check-prefix=OLD
# RUN: %tlc %s -e chained -t sm_90 --verify --disable-pass follow-schedule
# RUN: %tlc %s -e chained -t cpu --verify
# OWN: role=producer
# OLD: remark: on sm_80 only the depths of this schedule's loading pipelines are followed
import tilelang
import tilelang.language as T

S = T.WSSync


def producing(pipeline, *steps, stage=0):
    return [S.producer_acquire(pipeline, stage), *steps, S.producer_commit(pipeline, stage)]


def consuming(pipeline, *steps, stage=0):
    return [S.consumer_wait(pipeline, stage), *steps, S.consumer_release(pipeline, stage)]


def named(name):
    return {T.WSID: name}


# TENSOR: kernel {{.*}} threads=256
# TENSOR-DAG: tile a: shared float16[3, 128, 64]
# TENSOR-DAG: tile sums: tensor float32[2, 128, 32]
# TENSOR: threads count=32:
# TENSOR: engine=bulk, barrier=&tiles_full
# TENSOR: threads first=32, count=32:
# TENSOR: call mbarrier.wait(&sums_empty
# TENSOR: gemm
# TENSOR-NOT: waits=True
# TENSOR: call tcgen05.commit(&tiles_empty
# TENSOR: call tcgen05.commit(&sums_full
# TENSOR: threads first=128, count=128:
# TENSOR: call mbarrier.wait(&sums_full
@tilelang.jit
def two_accumulators(A: T.Tensor((640, 320), T.float16), B: T.Tensor((32, 320), T.float16)):
    """One tile is stored while the next is multiplied. Each role walks the tiles by itself."""
    C = T.empty((640, 32), T.float32)
    with T.Kernel(2, threads=128) as block:
        a, b = T.alloc_shared((128, 64), T.float16), T.alloc_shared((32, 64), T.float16)
        sums = T.alloc_tmem((128, 32), T.float32)
        T.annotate_ws_schedule(T.WSSchedule(
            num_warps=8,
            roles=[T.WSRole("load", warps_lo=0, warps_hi=1), T.WSRole("multiply", warps_lo=1, warps_hi=2),
                   T.WSRole("store", warps_lo=4, warps_hi=8)],
            pipelines=[T.WSPipeline("tiles", [a, b], depth=3), T.WSPipeline("sums", [sums], depth=2)],
            scopes=[T.WSScope("steps", {"load": producing("tiles", "a", "b"), "multiply": consuming("tiles", "product")}),
                    T.WSScope("rows", {"load": ["steps"], "multiply": producing("sums", "steps"),
                                       "store": consuming("sums", "result")}),
                    T.WSScope(T.WSScope.ROOT, {role: ["rows"] for role in ("load", "multiply", "store")})]))
        row = T.alloc_var(T.int32, block * 128)
        with T.ws_op("rows"):
            while row < 640:
                for k in T.serial(5, annotations=named("steps")):
                    T.copy(A[row, k * 64], a, annotations=named("a"))
                    T.copy(B[0, k * 64], b, annotations=named("b"))
                    T.gemm(a, b, sums, transpose_B=True, clear_accum=k == 0, annotations=named("product"))
                T.copy(sums, C[row // 128 * 128, 0], annotations=named("result"))
                row += 256
    return C


# STAGES: kernel {{.*}} threads=384
# STAGES: threads count=128:
# STAGES-NEXT: call setmaxnreg.dec(40)
# STAGES: for [[STEP:step[.0-9]*]] in range(
# STAGES: copy source=K{{.}}[[STEP]] * 64
# STAGES: copy source=V[([[STEP]] - 1) * 64
# STAGES: threads first=128, count=256:
# STAGES-NEXT: call setmaxnreg.inc(232)
@tilelang.jit
def chained(Q: T.Tensor((128, 64), T.float16), K: T.Tensor((320, 64), T.float16), V: T.Tensor((320, 64), T.float16)):
    """Two warpgroups make one product each. Values are loaded a stage behind their keys."""
    Out = T.empty((128, 64), T.float32)
    with T.Kernel(2, threads=128) as block:
        q, k, v, weights = [T.alloc_shared((64, 64), T.float16) for _ in range(4)]
        scores, sums = T.alloc_fragment((64, 64), T.float32), T.alloc_fragment((64, 64), T.float32)
        T.annotate_ws_schedule(T.WSSchedule(
            num_warps=12,
            roles=[T.WSRole("load", warps_lo=0, warps_hi=1, max_nreg=40),
                   T.WSRole("score", warps_lo=4, warps_hi=8, max_nreg=232),
                   T.WSRole("weigh", warps_lo=8, warps_hi=12, max_nreg=232)],
            pipelines=[T.WSPipeline(name, [tile], 2) for name, tile in (("k", k), ("v", v), ("weights", weights))],
            scopes=[T.WSScope("keys", {"load": producing("k", "k") + producing("v", "v", stage=1),
                                       "score": consuming("k", "scores") + producing("weights", "weights"),
                                       "weigh": consuming("v", *consuming("weights", "sums"))}),
                    T.WSScope(T.WSScope.ROOT, {"load": ["keys"], "score": ["q", "keys"],
                                               "weigh": ["clear", "keys", "result"]})]))
        T.copy(Q[block * 64, 0], q, annotations=named("q"))
        T.clear(sums, annotations=named("clear"))
        for n in T.serial(5, annotations=named("keys")):
            T.copy(K[n * 64, 0], k, annotations=named("k"))
            T.copy(V[n * 64, 0], v, annotations=named("v"))
            T.gemm(q, k, scores, transpose_B=True, clear_accum=True, annotations=named("scores"))
            for i, j in T.Parallel(64, 64, annotations=named("weights")):
                weights[i, j] = T.max(scores[i, j], 0)
            T.gemm(weights, v, sums, annotations=named("sums"))
        T.copy(sums, Out[block * 64, 0], annotations=named("result"))
    return Out
