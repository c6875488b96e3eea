# A schedule that might change the result is not followed, and a warning says why. The result is right all the same.
# DEFINE: %{try} = %tlc %s -t sm_90 --verify 2>&1 -D
# RUN: %{try} slip=None | FileCheck %s --check-prefix=NONE
# RUN: %{try} slip=unawaited | FileCheck %s --check-prefix=NONE
# RUN: %{try} slip=top_break | FileCheck %s --check-prefix=NONE
# NONE-NOT: warning
# NONE: 100% compared
# RUN: %{try} slip=outside | FileCheck %s --check-prefix=OUTSIDE
# OUTSIDE: warning: the declared schedule is not followed: the role 'work' uses a tile of 'x' here, outside a turn of its own [schedule]
# OUTSIDE-NEXT: T.copy(x, held
# RUN: %{try} slip=unshared | FileCheck %s --check-prefix=UNSHARED
# UNSHARED: the roles 'load' and 'work' both use 'y', and no pipeline passes it between them
# RUN: %{try} slip=reordered | FileCheck %s --check-prefix=REORDERED
# REORDERED: the role 'work' changes the order of this and line {{[0-9]+}}, and one writes what the other uses
# RUN: %{try} slip=stale | FileCheck %s --check-prefix=REORDERED
# RUN: %{try} slip=uneven | FileCheck %s --check-prefix=UNEVEN
# UNEVEN: the roles 'load' and 'work' take different turns at 'x'
# RUN: %{try} slip=unclosed | FileCheck %s --check-prefix=UNCLOSED
# UNCLOSED: in the role 'work', the turns at 'y' do not open and close in pairs
# RUN: %{try} slip=circle | FileCheck %s --check-prefix=CIRCLE
# CIRCLE: the roles may wait for ever: 'load' for an empty slot of 'x', 'work' for a full slot of 'y'
# RUN: %{try} slip=unplaced | FileCheck %s --check-prefix=UNPLACED
# UNPLACED: no role runs 'store' in its scope
# RUN: %{try} slip=overlapping | FileCheck %s --check-prefix=OVERLAPPING
# OVERLAPPING: the roles 'load' and 'work' share a warp
# RUN: %{try} slip=few_threads | FileCheck %s --check-prefix=FEW
# FEW: this depends on there being 128 threads, which the role 'load' does not have

# These are followed, with less.
# RUN: %{try} slip=kept | FileCheck %s --check-prefix=KEPT
# KEPT: warning: the pipeline 'x' gets one slot: this is not sure to overwrite all of 'x'
# RUN: %{try} slip=numbered | FileCheck %s --check-prefix=NUMBERED
# NUMBERED: warning: the thread index counts from 0 here, as it does with no schedule; TileLang would count from 128
# RUN: %{try} slip=greedy | FileCheck %s --check-prefix=GREEDY
# GREEDY: warning: every thread keeps 168 registers: the warpgroups ask for more than that on average
import tilelang
import tilelang.language as T


@tilelang.jit
def summed(X: T.Tensor((160, 64), T.float32), Y: T.Tensor((160, 64), T.float32), slip):
    Out = T.empty((160, 64), T.float32)
    with T.Kernel(1, threads=128):
        x = T.alloc_shared((32, 64), T.float32)
        y = T.alloc_shared((32, 64), T.float32)
        held = T.alloc_fragment((32, 64), T.float32)
        late = 1 if slip == "stale" else 0
        ahead = 3 if slip == "circle" else 0
        load = [T.WSSync.producer_acquire("x"), "x", T.WSSync.producer_commit("x"),
                T.WSSync.producer_acquire("y", ahead), "y", T.WSSync.producer_commit("y", ahead)]
        wait, release = T.WSSync.consumer_wait("x"), T.WSSync.consumer_release("x")
        add = [T.WSSync.consumer_wait("y", late), "add", T.WSSync.consumer_release("y", late)]
        work = {"outside": [wait, release, "hold", *add, "store"],
                "reordered": [wait, "hold", release, "store", *add],
                "uneven": [wait, "hold", release, wait, release, *add, "store"],
                "unclosed": [wait, "hold", release, *add[:2], "store"],
                "unplaced": [wait, "hold", release, *add]}.get(slip, [wait, "hold", release, *add, "store"])
        T.annotate_ws_schedule(T.WSSchedule(
            12,
            [T.WSRole("load", warps_lo=0, warps_hi=5 if slip == "overlapping" else 1, max_nreg=0 if slip != "greedy" else 256),
             T.WSRole("work", warps_lo=4, warps_hi=8, max_nreg=232)],
            [T.WSPipeline("x", [x], 2), T.WSPipeline("y", [] if slip == "unshared" else [y], 2)],
            [T.WSScope("steps", {"load": load, "work": work}),
             T.WSScope(T.WSScope.ROOT, {"load": ["steps"], "work": ["steps"]})]))
        tx = T.get_thread_binding()
        for k in T.serial(9 if slip == "top_break" else 5, annotations={T.WSID: "steps"}):
            if k == 5:
                break
            if slip != "kept" or k % 2 == 0:
                (T.async_copy if slip == "unawaited" else T.copy)(X[k * 32, 0], x, annotations={T.WSID: "x"})
            for i, j in T.Parallel(32, 64, annotations={T.WSID: "y"}):
                y[i, j] = Y[k * 32 + i, j] + (tx if slip == "few_threads" else 0)
            T.copy(x, held, annotations={T.WSID: "hold"})
            for i, j in T.Parallel(32, 64, annotations={T.WSID: "add"}):
                held[i, j] += y[i, j] + (tx if slip == "numbered" else tx % 32)
            T.copy(held, Out[k * 32, 0], annotations={T.WSID: "store"})
    return Out
