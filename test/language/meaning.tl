# What staged code means. Each kernel checks itself on the reference executor.
# RUN: %python %S/Inputs/entries.py %tlc %s

import tilelang
import tilelang.language as T

@T.macro
def _swap(a: T.Ref, b: T.Ref):
    a, b = b, a

@T.macro
def _by_value(x, cell):
    cell[0] = 9
    return x

@T.macro
def _power(x, n):
    if n == 0:
        return 1
    return x * _power(x, n - 1)

@T.macro
def _count(cell):
    cell[0] += 1
    return cell[0]

@T.macro
def _iota(tile):
    for i, j in T.Parallel(*tile.shape):
        tile[i, j] = i * tile.shape[1] + j

@tilelang.jit
def bindings():
    with T.Kernel(1, threads=1):
        a = T.alloc_local((2,), T.int32)
        a[0], a[1] = 1, 2
        old = a[0]
        a[0], a[-1] = a[1], a[0]
        assert old == 1 and a[0] == 2 and a[1] == 1
        v = T.alloc_var(T.int32)
        w = v
        v += 2.9
        assert w == 0 and v == 2
        v = 7
        _swap(v, a[a[1]])
        assert v == 1 and a[1] == 7 and _by_value(a[0], a) == 2 and _power(a[1], 3) == 343
        row = a[1:2]
        row[0] = 4
        assert a[1] == 4

@tilelang.jit
def loops():
    with T.Kernel(1, threads=1):
        digits = T.alloc_var(T.int64)
        for i in range(9, 2, -3):
            digits = digits * 10 + i
        for i in T.serial(1, 6, digits - 961):
            digits = digits * 10 + i
        for weight in [7, 8]:
            digits = digits * 10 + weight
        for i, j in T.grid(2, 3):
            if j == 0:
                continue
            if j == 2:
                break
            digits = digits * 10 + i
        assert digits == 9631357801
        cell = T.alloc_local((1,), T.int32)
        T.clear(cell)
        while _count(cell) < 5:
            digits += 1
        assert digits == 9631357805

@tilelang.jit
def guarded_effects():
    with T.Kernel(1, threads=32):
        tx = T.get_thread_binding()
        total = T.alloc_shared((1,), T.int32)
        T.clear(total)
        got = T.if_then_else(tx < 3, T.atomic_add(total[0], 1, return_prev=True), -1)
        late = tx > 29 and T.atomic_add(total[0], 10, return_prev=True) > 0
        assert total[0] == 23 and (got >= 0) == (tx < 3) and late == (tx > 29)

@tilelang.jit
def promotion():
    with T.Kernel(1, threads=1):
        h, b, u8, u32, i64 = [T.alloc_var(d, 3) for d in (T.float16, T.bfloat16, T.uint8, T.uint32, T.int64)]
        found = [h * 0.5, h * 2, h + b, i64 + h, b + i64, u8 & 15, u8 << 4, u32 & 0xFFFFFFFF, u32 - 1, u8 + u8, -u8]
        names = "float32 float16 float16 float16 bfloat16 int32 int32 int64 uint32 uint8 int32"
        assert [each.dtype for each in found] == names.split()
        assert u32 - 4 == T.uint32(0xFFFFFFFF) and u32 / 2 == 1 and -i64 // 2 == -2 and T.truncmod(-i64, 2) == -1
        assert (~(u8 > 3) ^ (u8 > 5)) & True and min(i64, 2, 5) == 2 and abs(-h) == 3 and T.pow(i64, 3) == 27
        assert T.round(h - 0.5) == 2 and T.round(h - 0.5, "ties-away-from-zero") == 3 and T.sigmoid(h - 3) == 0.5
        assert T.float16 == "half" and {"float16": 1}[T.half] == 1 and T.dtype("int4").bits == 4 and T.ceildiv(8, 3) == 3

@tilelang.jit
def vectors():
    with T.Kernel(1, threads=1):
        a = T.alloc_local((4,), T.float16)
        pairs = T.view(a, (2,), T.float16x2)
        for i in T.unroll(4):
            a[i] = i
        pairs[0] = T.fma2(pairs[1], pairs[1], T.float16x2(1))
        assert a[0] == 5 and a[1] == 10 and T.reinterpret(pairs[1], T.uint32) == 0x42004000
        a[0:2] = a[2:4] * 2
        T.stg32(a[2], T.ldg32(a[0]))
        assert a[2] == 4 and a[3] == 6

@tilelang.jit
def wide_indices():
    with T.Kernel(3, threads=1) as b:
        data = T.alloc_var(T.int32, b)
        assert b * 2000000000 // 1000000000 == 2 * b and (data * 2000000000 < 0) == (b == 2)

@tilelang.jit
def pinned_loops():
    with T.Kernel(1, threads=(8, 4)):
        tx, ty = T.get_thread_binding(0), T.get_thread_binding(1)
        seen = T.alloc_var(T.int32)
        for i in T.Parallel(2):
            for j in T.Parallel(32):
                if j == 5:
                    continue
                seen = seen * 100 + i * 32 + j
        me = ty * 8 + tx
        assert seen == (0 if me == 5 else me * 101 + 32)
        mine = T.alloc_var(T.int32)
        for i in T.Parallel(32, loop_layout=T.Fragment((32,), forward_thread_fn=lambda i: i % 4 * 8 + i // 4)):
            mine = i
        assert mine == tx * 4 + ty

@tilelang.jit
def copies():
    G = T.alloc_global((4, 6), T.int32)
    with T.Kernel(1, threads=32):
        T.annotate_safe_value({G: -1})
        _iota(G)
        s = T.alloc_shared((2, 4), T.float32)
        T.copy(G[3, 4], s)
        assert s[0, 1] == 23 and s[0, 2] == -1 and s[1, 0] == -1
        T.copy(G[0:2, 0:2], s)
        assert s[1, 3] == 9
        t = T.alloc_shared((4, 2), T.int32)
        T.transpose(s, t)
        mine = T.alloc_local((4,), T.int32)
        T.copy(t[:, 1], mine)
        T.cumsum(mine, reverse=True)
        best = T.alloc_local((1,), T.int32)
        T.reduce_max(mine, best)
        assert mine[2] == 17 and best[0] == 30 and T.all_of(mine) and T.any_of(t[0, :])
        count = G[0, 2]
        T.copy(G[1, 0:count], G[2, 0:count])
        T.atomic_add(G[2, 0], s)
        assert G[2, 1] == 8 and G[2, 2] == 16 and G[3, 3] == 30

@tilelang.jit
def global_layout():
    G = T.alloc_global((4, 6), T.int32)
    with T.Kernel(1):
        s = T.alloc_shared((4, 8), T.int32)
        _iota(s)
        T.copy(s, G[0, 0])
        T.annotate_layout({G: T.Layout(G.shape, lambda i, j: [j % 2, i, j // 2])})
        assert G[1, 3] == 11 and G[0, 6] == 0
    with T.Kernel(1):
        assert G[2, 4] == 11 and G[0, 3] == 8

@tilelang.jit
def pointers():
    G = T.alloc_global((2, 4), T.int32)
    with T.Kernel(1):
        _iota(G)
        turned = T.make_tensor(T.address_of(G[0, 1]), (3, 2), T.int32, strides=(1, 4))
        flat = T.Tensor((8,), T.int32, G.data)
        assert turned[2, 1] == 7 and flat[5] == 5

@tilelang.jit
def reducers():
    with T.Kernel(1, threads=64):
        x = T.alloc_fragment((4, 32), T.int32)
        _iota(x)
        old = T.alloc_reducer(4, T.int32, replication="all")
        new = T.alloc_reducer(32, T.int32, op="max")
        best = T.alloc_fragment(32, T.int32)
        T.clear(old)
        T.reducer_init(new, 100)
        for i, j in T.Parallel(4, 32):
            old[i] += x[i, j]
            T.reducer_update(new[j], x[i, j])
        T.finalize_reducer(old)
        T.finalize_reducer(new, best)
        assert old[1] == 1520 and best[0] == 100 and best[31] == 127

@tilelang.jit
def across_threads():
    with T.Kernel(1, threads=(8, 12)):
        tx, ty = T.get_thread_binding(0), T.get_thread_binding(1)
        out = T.alloc_local((2,), T.int32)
        with T.attr(T.comm_reducer(lambda a, b: a + b, [T.int32(0)]), "reduce_scope", 0):
            T.evaluate(T.tvm_thread_allreduce(T.uint32(1), tx + ty, True, out[0], tx, dtype="handle"))
            T.evaluate(T.tvm_thread_allreduce(T.uint32(1), tx + ty, True, out[1], ty, dtype="handle"))
        assert out[0] == 28 + 8 * ty and out[1] == 66 + 12 * tx
        assert T.warp_reduce_max(ty) == T.get_warp_idx() * 4 + 3 and T.shfl_down(tx, 1, 8) == min(tx + 1, 7)
        assert T.ballot(tx == 0) == 0x01010101 and T.any_sync(tx == 7) and not T.all_sync(tx < 7)

@tilelang.jit
def schedules():
    Seen = T.alloc_global((2, 5, 7), T.int32)
    with T.Kernel(1):
        T.clear(Seen)
    with T.Kernel(4, threads=1) as b:
        for i, j in T.Persistent([5, 7], 4, b, group_size=3):
            Seen[0, i, j] += 1
        tiles = T.PersistentTileScheduler(5, 7, num_workers=4, swizzle_size=3)
        tiles.init(b)
        while tiles.valid():
            Seen[1, tiles.m_idx, tiles.n_idx] += 1
            tiles.next_tile()
        assert tiles.coord(31) == (1, 6) and tiles.coord(4) == (1, 1)
    with T.Kernel(1):
        for k, i, j in T.Parallel(2, 5, 7):
            assert Seen[k, i, j] == 1

@tilelang.jit
def image_columns():
    Image = T.alloc_global((1, 3, 3, 2), T.int32)
    with T.Kernel(1):
        _iota(T.reshape(Image, (1, 18)))
    with T.Kernel(1):
        tile = T.alloc_shared((4, 16), T.int32)
        T.im2col(Image, tile, 1, 0, 3, 1, 1, 1)
        assert tile[0, 9] == 9 and tile[1, 2] == 4 and tile[1, 4] == 0 and tile[2, 8] == 12
        T.im2col(Image, tile, 0, 1, 3, 1, 1, 1)
        assert tile[0, 1] == 9 and tile[0, 4] == 0

@tilelang.jit
def random_numbers():
    with T.Kernel(1, threads=1):
        # The first block of Philox4x32-10 for a zero key and counter, from Random123's known answers.
        T.rng_init(0, 0, 1)
        assert T.rng_rand() == T.uint32(0xE169C58D) and T.rng_rand() == T.uint32(0xBC57AC4C)
        assert abs(T.rng_rand_float() - 0x9B00DBD8 / 2**32) < 1e-6

def _raw_branch(condition, cell):
    with T.If(condition):
        with T.Then(): cell[0] = 1
        with T.Else(): cell[0] = 2

@tilelang.jit
def conditional_launches(n: T.int32):
    """--input n=5"""
    G = T.alloc_global((1,), T.int32)
    with T.Kernel(1):
        _raw_branch(n > 9, G)
    for step in range(2):
        if n > 4 + step:
            with T.Kernel(1, threads=1): G[0] *= 10
        else:
            with T.Kernel(1, threads=1): G[0] += 1
    with T.Kernel(1):
        assert G[0] == 21

@tilelang.jit
def bulk_copies():
    G = T.alloc_global((64, 64), T.float32)
    with T.Kernel(1):
        _iota(G)
    with T.Kernel(2, threads=256, cluster_dims=2) as b:
        s = T.alloc_shared((32, 64), T.float32)
        full = T.alloc_barrier(128)
        with T.ws(1):
            T.tma_copy(G[32, 0], s, barrier=full, cluster_mask=0b11)
            T.barrier_arrive(full)
        T.barrier_wait(full, 0)
        assert s[1, 2] == 33 * 64 + 2 and T.block_rank_in_cluster() == b and T.get_cluster_id() == 0
        T.cluster_sync()
