# The names of `tilelang` and `tvm`, whichever of their submodules they are imported from.
import tilelang.language as T
from tilelang.language import DataType, Fragment, GemmWarpPolicy, Layout, PartialFragment, ceildiv, dtype
from tilelang.language import determine_fp8_type, determine_torch_fp8_type, PersistentTileScheduler, PrimExpr
from types import SimpleNamespace

__version__ = "0.1.13"
cdiv = ceildiv

def next_power_of_2(x): return 1 << (x - 1).bit_length()
def simplify_prim_func(function): return function
def map_torch_type(name): return T.dtype(name)

def _nothing(*args, **keywords): pass
disable_cache = enable_cache = set_log_level = set_random_seed = _nothing

class _Keys:
    def __getattr__(self, name): return name.lower().replace("tl_", "tl.", 1)
PassConfigKey = _Keys()

# The compiler chooses the layouts of shared tiles.
make_swizzled_layout = make_wgmma_swizzled_layout = make_tcgen05mma_swizzled_layout = _inert("Layout")
make_full_bank_swizzled_layout = make_half_bank_swizzled_layout = make_quarter_bank_swizzled_layout = _inert("Layout")
make_volta_swizzled_layout = make_linear_layout = make_mma_swizzle_layout = make_mfma_swizzle_layout = _inert("Layout")
make_fully_replicated_layout_fragment = _inert("Fragment")

# Sparse operands keep so many elements of each group, and give each group 4 bits of metadata.
GROUP_CONFIG = {T.float32: (1, 2), T.float16: (2, 4), T.bfloat16: (2, 4), T.int8: (2, 4), T.uint8: (2, 4),
                T.float8_e4m3: (2, 4), T.float8_e5m2: (2, 4)}
def get_e_factor(a_dtype, meta_dtype): return T.dtype(meta_dtype).bits // (2 if T.dtype(a_dtype).bits == 32 else 1)
def get_e_replicate_factor(a_dtype): return 2 if T.dtype(a_dtype).bits > 8 else 1

def get_num_sms(device_id=0): return _target("processors")
def get_max_dynamic_shared_size_bytes(device_id=0, format="bytes"): return _target("shared")

class _Target:
    kind = SimpleNamespace(name={"cpu": "llvm"}.get(_target("platform"), _target("platform")))
    arch = mcpu = _target("name")
    attrs = {"arch": _target("name"), "mcpu": _target("name")}
    def __str__(self): return self.kind.name

def determine_target(*args, **keywords): return _Target()
def Target(*args, **keywords): return _Target()
Target.current = determine_target

def check_cuda_availability(): return _target("platform") == "cuda"
def check_hip_availability(): return _target("platform") == "hip"
def target_is_cuda(target=None): return check_cuda_availability()
def target_is_hip(target=None): return check_hip_availability()
def target_is_gfx950(target=None): return _target("name") == "gfx950"
def target_is_cdna(target=None): return _target("name").startswith("gfx9")
def target_is_hopper(target=None): return _target("name") == "sm_90"
def get_target_compute_version(target=None): return "{}.{}".format(*divmod(_target("generation"), 10))
def parse_compute_version(version): return tuple([int(part) for part in version.split(".")[:2]])
