// Enough of clang's AMDGPU builtins and of ROCm's library to run the scalar code printed for gfx90a on the host.

#include "host.h"

// clang-format off
#define amdgpu_flat_work_group_size(...)
#define __builtin_amdgcn_workitem_id_x() threadIdx.x
#define __builtin_amdgcn_workgroup_id_x() blockIdx.x
#define __builtin_fmin fmin
#define __builtin_fminf fmin
#define __builtin_fmax fmax
#define __builtin_fmaxf fmax
#define __builtin_amdgcn_exp2f exp2f
#define __builtin_amdgcn_logf log2f
#define __builtin_amdgcn_rcpf(a) (1 / (a))
#define __builtin_amdgcn_sqrtf sqrtf
#define __builtin_amdgcn_rsqf rsqrtf
#define __builtin_amdgcn_ldexp ldexp
#define __builtin_amdgcn_ldexpf ldexpf
#define __builtin_amdgcn_frexp_exp(a) (ilogb(a) + 1)
#define __builtin_amdgcn_frexp_expf(a) (ilogb(a) + 1)

template <class T> T fetch_add(T* p, T b) { return update_exch(p, T(*p + b)); }
#define __hip_atomic_load(place, ...) *place
#define __hip_atomic_store(place, value, ...) *place = value
#define __hip_atomic_exchange(place, value, ...) update_exch(place, value)
#define __hip_atomic_fetch_add(place, value, ...) fetch_add(place, value)
#define __hip_atomic_fetch_min(place, value, ...) update_min(place, value)
#define __hip_atomic_fetch_max(place, value, ...) update_max(place, value)
#define __hip_atomic_fetch_and(place, value, ...) update_and(place, value)
#define __hip_atomic_fetch_or(place, value, ...) update_or(place, value)
#define __hip_atomic_fetch_xor(place, value, ...) update_xor(place, value)
#define __hip_atomic_compare_exchange_strong(place, expected, value, ...) *expected = update_cas(place, *expected, value)

#define LIBRARY(name, single, wide)                                           \
  extern "C" float __ocml_##name##_f32(float a, float b, float c) { return single; } \
  extern "C" double __ocml_##name##_f64(double a, double b, double c) { return wide; }
#define ONE(name) LIBRARY(name, name(double(a)), name(a))
#define TWO(name) LIBRARY(name, name(double(a), double(b)), name(a, b))
ONE(exp) ONE(exp2) ONE(exp10) ONE(expm1) ONE(log) ONE(log2) ONE(log10) ONE(log1p) ONE(sqrt) ONE(rsqrt) ONE(sin) ONE(cos)
ONE(tan) ONE(asin) ONE(acos) ONE(atan) ONE(sinh) ONE(cosh) ONE(tanh) ONE(asinh) ONE(acosh) ONE(atanh) ONE(erf)
TWO(pow) TWO(fmod) TWO(atan2) TWO(hypot)
#define DIRECTED(name, single, wide)                          \
  LIBRARY(name##_rtz, single##_rz(a, b, c), wide##_rz(a, b, c)) \
  LIBRARY(name##_rtp, single##_ru(a, b, c), wide##_ru(a, b, c)) \
  LIBRARY(name##_rtn, single##_rd(a, b, c), wide##_rd(a, b, c))
DIRECTED(add, __fadd, __dadd) DIRECTED(sub, __fsub, __dsub) DIRECTED(mul, __fmul, __dmul) DIRECTED(fma, __fmaf, __fma)
    // clang-format on
