# RUN: %tlc %s -t sm_90 --verify
import tilelang
import tilelang.language as T


@tilelang.jit
def counts():
    Out = T.empty((64,), T.float8_e5m2)
    with T.Kernel(1, threads=64) as _:
        me = T.get_thread_binding()
        lane = me % 32
        for turn in T.serial(2):
            T.device_assert(T.syncthreads_count(me < 40 + turn) == 40 + turn)
        T.device_assert(T.match_any_sync(T.float32(lane % 2)) == T.uint32(0x55555555) << T.uint32(lane % 2))
        T.device_assert(T.match_all_sync(me // 32) == T.uint32(0xFFFFFFFF))
        T.device_assert(T.match_all_sync(7) == T.uint32(0xFFFFFFFF))
        T.device_assert(T.match_all_sync(lane // 31) == 0)
        T.device_assert(T.__fns(0b1011000, 0, 3) == 6)
        T.device_assert(T.__fns(0b1011000, 5, -2) == 3)
        T.device_assert(T.__fns(0b1011000, 5, 0) == T.uint32(0xFFFFFFFF))
        pair = T.alloc_var(T.int32x2)
        pair = T.int32x2(me, lane)
        T.device_assert(T.extract_lane(pair, 0) == me and T.extract_lane(pair, 1) == lane)
        Out[me] = T.infinity(T.float8_e5m2)
        T.device_assert(T.isinf(T.float32(Out[me])))
    return Out
