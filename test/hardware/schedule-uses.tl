# Whatever a role does with a slot, it does to that slot alone, and in order with the role's other work.
# DEFINE: %{try} = %tlc %s -t sm_90 --verify 2>&1 -D
# RUN: %{try} use=sum | FileCheck %s
# RUN: %{try} use=scan | FileCheck %s
# RUN: %{try} use=copy -D table=True --choose tma=0 | FileCheck %s
# RUN: %{try} use=copy -D table=True | FileCheck %s
# CHECK-NOT: warning
# CHECK: 100% finite, 100% compared

# A hint of resident blocks would leave the roles too few registers to move.
# RUN: %tlc %s -D use=copy -t sm_90 --emit cu --choose resident-blocks=2 | FileCheck %s --check-prefix=BOUNDS
# RUN: %tlc %s -D use=copy -t sm_90 --emit cu | FileCheck %s --check-prefix=BOUNDS
# BOUNDS: __launch_bounds__(384, 1)
# BOUNDS: tl_setmaxnreg_inc<200>
import tilelang
import tilelang.language as T


@tilelang.jit
def used(X: T.Tensor((160, 32), T.float32), use, table=False):
    Out = T.empty((160, 32), T.float32)
    with T.Kernel(1, threads=128):
        x, rows = T.alloc_shared((32, 32), T.float32), T.alloc_shared((128,), T.int32)
        held, sums = T.alloc_fragment((32, 32), T.float32), T.alloc_fragment((32,), T.float32)
        T.annotate_min_blocks_per_sm(2)
        T.assume(T.get_thread_binding() < 128)
        T.annotate_ws_schedule(T.WSSchedule(
            12,
            [T.WSRole("load", warps_lo=0, warps_hi=4, max_nreg=64), T.WSRole("work", warps_lo=4, warps_hi=12, max_nreg=200)],
            [T.WSPipeline("x", [x], 2)],
            [T.WSScope("steps", {"load": [T.WSSync.producer_acquire("x"), "load", T.WSSync.producer_commit("x")],
                                 "work": [T.WSSync.consumer_wait("x"), "use", T.WSSync.consumer_release("x")]}),
             T.WSScope(T.WSScope.ROOT, {"load": ["steps"], "work": ["steps"]})]))
        for k in T.serial(5, annotations={T.WSID: "steps"}):
            with T.ws_op("load"):
                for i in T.Parallel(128):
                    rows[i] = (k + i) % 5 * 32
                T.copy(X[rows[127] if table else k * 32, 0], x)
            with T.ws_op("use"):
                if use == "sum":
                    T.reduce_sum(x, sums, dim=1)
                    for i, j in T.Parallel(32, 32):
                        held[i, j] = sums[i]
                elif use == "scan":
                    T.cumsum(x, held, dim=1)
                else:
                    T.copy(x, held)
                T.copy(held, Out[k * 32, 0])
    return Out
