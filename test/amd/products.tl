# Each type has its target's matrix instruction, and gives the right result with either axis of its operands contiguous.
# A block of 32 threads grows to a whole wave.
# DEFINE: %{types} = float16 bfloat16 float32 float64 int8 float8_e4m3fn float8_e4m3fnuz
# RUN: for t in gfx90a gfx942 gfx950 gfx1100 gfx1201; do for d in %{types}; do \
# RUN:   %tlc %s -t $t -D dtype=$d --verify || exit 1; done; done > %t.verified
# RUN: grep -c '100% written; of those 100% finite, 100% compared' %t.verified | grep -x 35
# RUN: %if amdgpu %{ for t in gfx90a gfx942 gfx950 gfx1100 gfx1201; do echo $t: $(for d in %{types}; do \
# RUN:   %tlc %s -t $t -D dtype=$d -D orders=1 -D K=32 --emit sass | grep -Eo 'v_(mfma|wmma)\w+' | uniq || echo none; done); done \
# RUN:   | FileCheck %s %}

# CHECK: gfx90a: v_mfma_f32_16x16x16f16 v_mfma_f32_16x16x16bf16_1k v_mfma_f32_16x16x4f32 v_mfma_f64_16x16x4f64
# CHECK-SAME: v_mfma_i32_16x16x16i8 v_mfma_f32_16x16x16f16 v_mfma_f32_16x16x16f16
# CHECK: gfx942: v_mfma_f32_16x16x16_f16 v_mfma_f32_16x16x16_bf16 v_mfma_f32_16x16x4_f32 v_mfma_f64_16x16x4_f64
# CHECK-SAME: v_mfma_i32_16x16x32_i8 v_mfma_f32_16x16x16_f16 v_mfma_f32_16x16x32_fp8_fp8
# CHECK: gfx950: v_mfma_f32_16x16x32_f16 v_mfma_f32_16x16x32_bf16 v_mfma_f32_16x16x4_f32 v_mfma_f64_16x16x4_f64
# CHECK-SAME: v_mfma_i32_16x16x32_i8 v_mfma_f32_16x16x32_fp8_fp8 v_mfma_f32_16x16x32_f16
# CHECK: gfx1100: v_wmma_f32_16x16x16_f16 v_wmma_f32_16x16x16_bf16 none none
# CHECK-SAME: v_wmma_i32_16x16x16_iu8 v_wmma_f32_16x16x16_f16 v_wmma_f32_16x16x16_f16
# CHECK: gfx1201: v_wmma_f32_16x16x16_f16 v_wmma_f32_16x16x16_bf16 none none
# CHECK-SAME: v_wmma_i32_16x16x16_iu8 v_wmma_f32_16x16x16_fp8_fp8 v_wmma_f32_16x16x16_f16

import tilelang
import tilelang.language as T


@tilelang.jit
def products(A, B, dtype, orders=4, K=64):
    A: T.Tensor((64, 64), dtype)
    B: T.Tensor((64, 64), dtype)
    total = {"float64": "float64", "int8": "int32"}.get(str(dtype), "float32")
    C = T.empty((orders, 32, 64), total)

    with T.Kernel(1, threads=32):
        for order, (turn_a, turn_b) in enumerate([(False, False), (False, True), (True, False), (True, True)][:orders]):
            a = T.alloc_shared((K, 32) if turn_a else (32, K), dtype)
            b = T.alloc_shared((64, K) if turn_b else (K, 64), dtype)
            c = T.alloc_fragment((32, 64), total)
            T.copy(A[0, 0], a)
            T.copy(B[0, 0], b)
            T.gemm(a, b, c, transpose_A=turn_a, transpose_B=turn_b, clear_accum=True)
            T.copy(c, C[order, :, :])
    return C
