# The part of `T` that is written in terms of the rest, which is in the tables of the *Builtins.cpp files.
# `_buffer_scope` is the method `scope` of a buffer, and so on.
import tilelang.language as T

fp8 = dtypes = extra = ir = op = T
Ref = Var = _inert("Ref")

class GemmWarpPolicy:
    Square, FullRow, FullCol = 0, 1, 2

class PrimExpr:
    def __class_instancecheck__(cls, value): return _is_run_time(value)

def _hint(*args, **keywords): pass
annotate_l2_hit_ratio = no_set_max_nreg = disable_warp_group_reg_alloc = func_attr = evaluate = _hint
annotate_producer_reg_dealloc = annotate_consumer_reg_alloc = warpgroup_fence_operand = reads = writes = _hint
PartialFragment = _inert("PartialFragment")
make_mma_swizzle_layout = make_mfma_swizzle_layout = _inert("Layout")
block = sblock = _inert("block")

def _buffer_scope(self): return self._scope
def _buffer_access_ptr(self, access_mask="r", offset=0, **ignored): return T.access_ptr(self, offset=offset)
def _dtype_as_torch(self): return self
def _dtype_with_lanes(self, lanes): return T.dtype(f"{self.split('x')[0]}x{lanes}")
def _dtype_is_float4(self): return self.startswith("float4")
_dtype_is_float4_e2m1fn = _dtype_is_float4

def determine_fp8_type(fp8_format="e4m3"):
    if fp8_format not in ("e4m3", "e5m2"): raise ValueError(f"an 8-bit format is 'e4m3' or 'e5m2', not {fp8_format!r}")
    unsigned_zero = _target("platform") == "hip" and _target("name") != "gfx950"
    return T.dtype(f"float8_{fp8_format}" + ("fnuz" if unsigned_zero else ""))
determine_torch_fp8_type = determine_fp8_type

def clamp(dst, min_val, max_val): return T.min(T.max(dst, min_val), max_val)
def likely(cond): return cond
def ieee_frcp(x, rounding_mode="rn"): return T.ieee_fdiv(T.cast(1, x.dtype), x, rounding_mode)
def ieee_frsqrt(x): return T.cast(1 / T.sqrt(T.float64(x)), x.dtype)
def Broadcast(value, lanes): return T._vector([value] * int(lanes))
def Ramp(base, stride, lanes): return T._vector([base + stride * lane for lane in range(lanes)])

def Shuffle(vectors, indices):
    joined = T._vector(vectors)
    return T._vector([joined[index] for index in indices])

def extract_lane(vector, lane): return T._vector([vector])[lane]
def align_up(value, alignment): return T.ceildiv(value, alignment) * alignment
def buffer_store(buffer, value, indices): buffer[indices] = value
def __ldg(element): return element
def __ffs(x): return T.int32(T.if_then_else(x == 0, 0, T.popcount(x ^ (x - 1))))

@T.macro
def ldexp(x1, x2):
    # In float64, by three powers of two that are made from their bits. The part that remains after whole strides comes
    # first, so that only the last product of a shrinking number can round.
    value, power = T._vector([x1]), T.int32(T.clamp(x2, -3000, 3000))
    scaled = T.float64(value)
    for strides in (2, 1, 0):
        part = T.clamp(power - T.clamp(power, -1000 * strides, 1000 * strides), -1000, 1000)
        scaled = scaled * T.reinterpret(T.int64(part + 1023) << 52, T.float64)
    return T.cast(scaled, value.dtype) if value.dtype.is_floating_point else scaled

@T.macro
def nextafter(x1, x2):
    x, y = x1, T.cast(x2, x1.dtype)
    word = T.dtype(f"int{x.dtype.bits}")
    beside = T.reinterpret(word(T.reinterpret(x, word) + T.Select((x < y) == (x > 0), 1, -1)), x.dtype)
    least = T.copysign(T.reinterpret(word(1), x.dtype), y)
    return T.Select(T.isnan(x) or T.isnan(y), x + y, T.Select(x == y, y, T.Select(x == 0, least, beside)))

# TVM script, and the spellings of earlier versions.
gemm_v1 = gemm_v2 = T.gemm
sync_global = T.sync_grid
broadcast, ramp, boolean, get_tvm_dtype = Broadcast, Ramp, T.bool, T.dtype
meta_var = tvm_thread_invariant = likely
type_annotation = T.dtype
is_float4, is_float4_e2m1fn = _dtype_is_float4, _dtype_is_float4
def EQ(a, b): return a == b
def NE(a, b): return a != b
def LT(a, b): return a < b
def LE(a, b): return a <= b
def GT(a, b): return a > b
def GE(a, b): return a >= b
def Mod(a, b): return T.truncmod(a, b)
def Div(a, b): return a / b if T._vector([a + b]).dtype.is_floating_point else T.truncdiv(a, b)
div = Div
def isnullptr(x): return x == 0
def vectorcombine(vec1, vec2, dtype=None): return T._vector([vec1, vec2])
def vectorlow(vec, dtype=None): return Shuffle([vec], range(vec.dtype.lanes // 2))
def vectorhigh(vec, dtype=None): return Shuffle([vec], range(vec.dtype.lanes // 2, vec.dtype.lanes))
def launch_thread(thread, extent): return T.thread_binding(extent, thread=thread)
def ptx_arrive_barrier(barrier): T.mbarrier_arrive(barrier)
def ptx_arrive_barrier_expect_tx(barrier, byte_count): T.mbarrier_arrive_expect_tx(barrier, byte_count)

def match_buffer(param, shape, dtype="float32", data=None, strides=None, **ignored):
    return T.make_tensor(param, shape, dtype, strides)

def tvm_access_ptr(ptype, data, offset, extent, rw_mask):
    if ptype != data.dtype:
        count = data.dtype.bits * data.dtype.lanes
        for size in data.shape: count = count * size
        data = T.view(data, [count // (ptype.bits * ptype.lanes)], ptype)
    return T.access_ptr(data, offset=offset)

def call_intrin(dtype, func_name, *args):
    dialect, _, name = func_name.partition(".")
    if dialect not in ("tir", "tirx", "tl") or not hasattr(T, name):
        _error("unsupported", f"the intrinsic '{func_name}' is not supported by tlc")
    result = getattr(T, name)(*args)
    return result if result is None else T.cast(result, dtype)

# TileLang's names that work below the level of tiles and threads, on TVM's run time, or on types that tlc lacks.
_UNSUPPORTED = """
Assert BaseTileScheduler KernelLaunchFrame Let LetStmt Range While allocate allocate_const block_attr buffer_var
call_cpacked call_llvm_intrin call_llvm_pure_intrin call_packed create_barriers decl_buffer env_thread get_let_value
has_let_value init iter_var let lookup_param prefetch q_multiply_shift realize ret undef vscale where
tvm_bmma_sync tvm_call_packed tvm_fill_fragment tvm_load_matrix_sync tvm_mma_sync tvm_stack_alloca tvm_store_matrix_sync
tvm_struct_get tvm_struct_set tvm_throw_last_error tvm_tuple
float4_e2m1_unpacked float6_e2m3fn float6_e3m2fn float8_e3m4 float8_e4m3b11fnuz
mma_fill mma_store ptx_cp_async_barrier ptx_cp_async_bulk ptx_fence_barrier_init ptx_init_barrier_thread_count
ptx_mma_block_scale ptx_mma_sm70 ptx_mma_sp ptx_tcgen05_mma_blockscaled_ss ptx_tcgen05_mma_ss ptx_tcgen05_mma_ts
ptx_wait_barrier ptx_wgmma_rs ptx_wgmma_sp_rs ptx_wgmma_sp_ss ptx_wgmma_ss wgmma_mma
alloc_tcgen05_instr_desc alloc_tcgen05_instruction_desc alloc_tcgen05_smem_desc alloc_wgmma_desc
increase_descriptor_offset initialize_tcgen05_descriptor initialize_wgmma_descriptor
tcgen05_gemm_sp tcgen05_mma tcgen05_mma_blockscaled tma_load_2sm
SparseTensorCoreIntrinEmitter TCGEN05TensorCoreIntrinEmitter TensorCoreIntrinEmitter TensorCoreIntrinEmitterSM120
TensorCoreIntrinEmitterWithLadderTransform WGMMATensorCoreIntrinEmitter WGSparseTensorCoreIntrinEmitter
MatrixCoreIntrinEmitter MatrixCorePreshuffleIntrinEmitter WMMAIntrinEmitter
TCGEN05DescriptorParams WGMMADescriptorParams compute_gmma_descriptor compute_umma_descriptor get_ldmatrix_offset
get_mma_micro_size get_swizzle_layout make_blockscaled_gemm_layout mma_store_index_map mfma_store_index_map
mfma_store_index_map_32x32 ds_read_tr16_b64 ds_read_tr8_b64 mfma mfma_store rdna_wmma rdna_wmma_store
tvm_mfma tvm_mfma_store tvm_rdna_wmma tvm_rdna_wmma_store
"""

# Raw accesses of so many bits from an element on, as uint32 lanes.
def _raw_load(bits):
    def load(src, pred=None):
        return T.reinterpret(T._load_adjacent(T._adjacent(src, bits), pred), f"uint32x{bits // 32}")
    return load

def _raw_store(bits):
    @T.macro
    def store(dst: Ref, value, pred=None):
        if True if pred is None else pred:
            T._store_adjacent(dst, T.reinterpret(value, T._adjacent(dst, bits).dtype))
    return store

ldg32, ldg64, ldg128, ldg256 = lds32, lds64, lds128, _ = [_raw_load(32 << size) for size in range(4)]
stg32, stg64, stg128, stg256 = sts32, sts64, sts128, _ = [_raw_store(32 << size) for size in range(4)]

def index_to_coordinates(index, shape):
    coordinates = []
    for extent in reversed(shape):
        coordinates.insert(0, index % extent)
        index = index // extent
    return coordinates

def reduce(buffer, out, reduce_type, dim, clear, **options):
    getattr(T, "reduce_" + reduce_type)(buffer, out, dim, clear, **options)

def finalize_reducer(reducer, dst=None, batch=1, annotations=None):
    if dst is not None: T.copy(reducer, dst)

@T.macro
def im2col(img, col, nhw_step, c_step, kernel, stride, dilation, pad, eviction_policy=None, annotations=None):
    images, height, width, channels = img.shape
    out_height = (height + 2 * pad - dilation * (kernel - 1) - 1) // stride + 1
    out_width = (width + 2 * pad - dilation * (kernel - 1) - 1) // stride + 1
    rows, columns = col.shape[-2], col.shape[-1]
    for i, j in T.Parallel(rows, columns):
        pixel = nhw_step * rows + i
        tap = c_step * columns + j
        h = pixel // out_width % out_height * stride + tap // channels // kernel * dilation - pad
        w = pixel % out_width * stride + tap // channels % kernel * dilation - pad
        # A tap past the kernel's last reads a row outside the image.
        row = T.if_then_else(tap < kernel * kernel * channels, h, height)
        col[i, j] = img[pixel // (out_height * out_width), row, w, tap % channels]
c2d_im2col = im2col

# It completes at once. With none pending before it, the source's waits need no group to count in its place.
def wgmma_gemm_sp(*args, **keywords):
    T.wait_wgmma(0)
    T.gemm_sp(*args, **keywords)

def tma_gather4_bytes(K_box, dtype): return (4 * K_box * T.dtype(dtype).bits + 7) // 8

# The parts of a declared schedule, which T.annotate_ws_schedule reads.
WSID = "tl.ws_op_id"

class WSRole:
    def __init__(self, name, *, warps_lo, warps_hi, max_nreg=0):
        self.name, self.warps_lo, self.warps_hi, self.max_nreg = name, int(warps_lo), int(warps_hi), int(max_nreg or 0)

class WSPipeline:
    def __init__(self, name, buffers, depth): self.name, self.buffers, self.depth = name, list(buffers), depth

class WSInstr: pass

class WSOpRef(WSInstr):
    def __init__(self, id): self.id = id

class WSSyncKind:
    PRODUCER_ACQUIRE, PRODUCER_COMMIT, CONSUMER_WAIT, CONSUMER_RELEASE = range(4)

class WSSync(WSInstr):
    def __init__(self, kind, pipeline, stage=0): self.kind, self.pipeline, self.stage = kind, pipeline, stage
    producer_acquire, producer_commit, consumer_wait, consumer_release = [
        staticmethod(lambda pipeline, stage=0, *, kind=kind: WSSync(kind, pipeline, stage)) for kind in range(4)]

class WSScope:
    ROOT = "tl.ws_scope_root"
    def __init__(self, id, bodies): self.id, self.bodies = id, bodies

class WSSchedule:
    def __init__(self, num_warps, roles, pipelines, scopes):
        self.num_warps, self.roles, self.pipelines, self.scopes = num_warps, roles, pipelines, scopes

class PersistentTileScheduler:
    def __init__(self, num_m_tiles, num_n_tiles, num_workers=None, swizzle_size=1, column_major=True, cluster_size=1,
                 stateful=True, name=None):
        self.num_workers = _target("processors") // cluster_size if num_workers is None else num_workers
        self.swizzle_size, self.column_major, self.cluster_size = swizzle_size, column_major, cluster_size
        self.rows, self.columns = T.ceildiv(num_m_tiles, cluster_size), num_n_tiles
        if stateful:
            tile = T.alloc_var(T.int32)
            turn = T.alloc_var(T.int32)
            self.tile, self.turn = tile, turn

    linear_idx = property(lambda self: self.tile[0])
    current_iter = property(lambda self: self.turn[0])
    m_idx = property(lambda self: self.coord(self.tile[0])[0])
    n_idx = property(lambda self: self.coord(self.tile[0])[1])

    def init(self, worker_id): self.tile[0], self.turn[0] = worker_id, 0
    def next_tile(self): self.tile[0], self.turn[0] = self.tile[0] + self.num_workers, self.turn[0] + 1
    def valid(self): return self.tile[0] < self.rows * self.columns

    def coord(self, tile_id):
        # Tiles go along one axis in bands, each `swizzle_size` wide but for the last.
        length, breadth = (self.rows, self.columns) if self.column_major else (self.columns, self.rows)
        band, within = divmod(tile_id, length * self.swizzle_size)
        start = band * self.swizzle_size
        width = self.swizzle_size
        if _is_run_time(breadth) or breadth % width: width = T.clamp(breadth - start, 1, width)
        along, across = within // width, start + within % width
        return (along, across) if self.column_major else (across, along)

def get_lane_idx(warp_size=None): return T._thread() % (warp_size or 32)
def get_warp_idx(warp_size=None): return T._thread() // (warp_size or 32)
def get_warp_group_idx(warp_size=None, warps_per_group=None): return get_warp_idx(warp_size) // (warps_per_group or 4)
def shuffle_elect(thread_extent): return T._thread() % (thread_extent or T._threads()) == 0
get_warp_idx_sync = get_warp_idx

def get_cluster_id(dim=0): return T.get_block_binding(dim) // T.get_cluster_dims()[dim]
def get_cluster_extent(dim=0): return T.ceildiv(T.get_block_extent(dim), T.get_cluster_dims()[dim])
def get_cluster_ids(): return [get_cluster_id(dim) for dim in range(len(T.get_block_bindings()))]
def get_cluster_extents(): return [get_cluster_extent(dim) for dim in range(len(T.get_block_bindings()))]

def get_cluster_size():
    x, y, z = T.get_cluster_dims()
    return x * y * z

def inc_max_nreg(reg_count): T.set_max_nreg(reg_count, True)
def dec_max_nreg(reg_count): T.set_max_nreg(reg_count, False)
def syncthreads_and(predicate): return 1 - T.syncthreads_or(not predicate)

@T.macro
def syncthreads_count(predicate):
    total = T.alloc_shared(1, T.int32)
    total[0] = 0
    if predicate:
        T.atomic_add(total[0], 1)
    T.sync_threads()
    count = total[0]
    return count

def match_any_sync(value, mask=0xFFFFFFFF):
    bits = T.reinterpret(value, f"uint{value.dtype.bits}") if _is_run_time(value) else T.uint32(0)
    peers = T._match(bits, mask)
    return peers & T._match(bits >> 32, mask) if bits.dtype.bits > 32 else peers

def match_all_sync(value, mask=0xFFFFFFFF):
    return T.if_then_else(match_any_sync(value, mask) == T.uint32(mask), T.uint32(mask), T.uint32(0))

@T.macro
def __fns(mask, base, offset):
    # The place of the offset-th set bit, counting from `base` upward, or downward if it is negative; else all ones.
    found = T.alloc_var(T.uint32, T.uint32(0xFFFFFFFF))
    left = T.alloc_var(T.int32, T.max(T.abs(T.int32(offset)), 1))
    for step in range(T.if_then_else(T.int32(offset) == 0, 1, 32)):
        place = T.int32(base) + T.if_then_else(T.int32(offset) < 0, -step, step)
        if 0 <= place < 32 and T.uint32(mask) >> T.uint32(place) & 1 != 0:
            left -= 1
            if left == 0:
                found = place
    result = found
    return result

def tvm_warp_shuffle(mask, value, lane, width, warp_size): return T.shfl_sync(value, lane, width, mask)
def tvm_warp_shuffle_up(mask, value, offset, width, warp_size): return T.shfl_up(value, offset, width, mask)
def tvm_warp_shuffle_down(mask, value, offset, width, warp_size): return T.shfl_down(value, offset, width, mask)
def tvm_storage_sync(scope): T.sync_threads()

@T.macro
def _butterfly(combine, value, stride=1, count=32, mask=0xFFFFFFFF):
    for level in list(range(count.bit_length() - 1)):
        value = combine(value, T.shfl_xor(value, stride * count >> level + 1, mask=mask))
    return value

def warp_reduce_sum(value): return _butterfly(lambda a, b: a + b, value)
def warp_reduce_max(value): return _butterfly(T.max, value)
def warp_reduce_min(value): return _butterfly(T.min, value)
def warp_reduce_bitand(value): return _butterfly(T.bitwise_and, value)
def warp_reduce_bitor(value): return _butterfly(T.bitwise_or, value)

class comm_reducer:
    def __init__(self, combiner, identity): self.combine, self.identity = combiner, identity[0]

@T.macro
def _across_threads(combine, value, stride, count):
    # As many as lie together in a warp are combined by shuffles, and those groups through shared memory.
    threads, thread = T._threads(), T._thread()
    near = min(count & -count, 32 // stride) if 32 % stride == 0 else 1
    last_warp = T.uint32((1 << threads % 32) - 1)
    mask = T.if_then_else(thread < threads // 32 * 32, T.uint32(0xFFFFFFFF), last_warp) if threads % 32 else 0xFFFFFFFF
    value = _butterfly(combine, value, stride, near, mask)
    if near == count:
        return value
    partial = T.alloc_shared(threads, value.dtype)
    partial[thread] = value
    first = thread - thread // stride % count * stride
    total = T.alloc_var(value.dtype, partial[first])
    for other in range(near, count, near):
        total = combine(total, partial[first + other * stride])
    return total

def tvm_thread_allreduce(size, value, condition, destination, *indices, dtype=None):
    reducers = [each for each in T._attributes() if isinstance(each, comm_reducer)]
    if int(size) != 1 or not reducers:
        _error("unsupported", "T.tvm_thread_allreduce reduces one value, inside 'with T.attr(T.comm_reducer(...), ...)'")
    value = T.if_then_else(condition, value, T.cast(reducers[-1].identity, value.dtype))
    for each in indices:
        if _is_run_time(each) and not any([(each,) == (index,) for index in T.get_thread_bindings()]):
            _error("unsupported", "T.tvm_thread_allreduce reduces over the thread indices themselves")
    stride = 1
    for index, count in zip(T.get_thread_bindings(), T.get_thread_extents()):
        if count > 1 and any([_is_run_time(each) and (each,) == (index,) for each in indices]):
            value = _across_threads(reducers[-1].combine, value, stride, count)
        stride *= count
    T._store(destination, value)

def _generator():
    return [T._thread_state("rng_" + name, T.uint64) for name in ("seed", "sequence", "position")]

def rng_init(seed, seq=None, off=0, generator="curandStatePhilox4_32_10_t"):
    if "Philox" not in generator: _error("unsupported", f"the generator '{generator}' is not supported; Philox is")
    if seq is None:
        seq = 0
        for block, extent in reversed(list(zip(T.get_block_bindings(), T.get_block_extents()))):
            seq = seq * extent + T.int64(block)
        seq = seq * T._threads() + (0 if _target("platform") == "cpu" else T._thread())
    for state, value in zip(_generator(), (seed, seq, off)): state[0] = value

@T.macro
def rng_rand():
    seed, sequence, position = _generator()
    bits = T._philox(seed[0], sequence[0], position[0] >> 2, position[0] & 3)
    position[0] += 1
    return bits

@T.macro
def rng_rand_float(bit=32, dist="uniform"):
    if bit not in (32, 64) or dist not in ("uniform", "normal"):
        raise ValueError("T.rng_rand_float takes 32 or 64 bits, and 'uniform' or 'normal'")
    real = T.dtype(f"float{bit}")
    uniform = real(rng_rand()) * real(2.0**-32) + real(2.0**-33)
    if dist == "uniform": return uniform
    angle = real(rng_rand()) * real(6.283185307179586 * 2.0**-32)
    return T.sqrt(-2 * T.log(uniform)) * T.sin(angle)

@T.macro
def print(obj=None, msg="", **ignored):
    label = f"{msg} " if msg else ""
    if obj is None or isinstance(obj, str):
        T._print(label + (obj or ""))
    elif not isinstance(obj, T.Buffer):
        T._print(label, obj)
    elif obj.scope() == "local":
        for at in T.grid(*obj.shape):
            _print_element(label, obj, at)
    else:
        for at in T.Parallel(*obj.shape):
            _print_element(label, obj, at)

def _print_element(label, buffer, at):
    parts = [part for index in (at if isinstance(at, list) else [at]) for part in (", ", index)]
    T._print(f"{label}{buffer.name}[", *parts[1:], "] = ", buffer[at])
