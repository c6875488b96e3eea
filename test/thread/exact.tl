# Rewrites that must keep every bit: each entry takes its fast path, and the simulator's output equals the reference's.
# DEFINE: %{entry} =
# DEFINE: %{check} = %tlc %s -t sm_90 -e %{entry} --emit thread-ir | FileCheck %s --check-prefix=%{entry} && \
# DEFINE:   %tlc %s -t sm_90 -e %{entry} --run --on reference --save %t.a.safetensors && \
# DEFINE:   %tlc %s -t sm_90 -e %{entry} --run --on simulator --save %t.b.safetensors && \
# DEFINE:   cmp %t.a.safetensors %t.b.safetensors && %tlc %s -t sm_80 -e %{entry} --verify
import tilelang
import tilelang.language as T


# REDEFINE: %{entry} = quotients
# RUN: %{check}
# quotients: inverse: float32 = 1.0 / divisor
@tilelang.jit
def quotients(X: T.Tensor((8, 2000), T.float32), By: T.Tensor((8,), T.float32)):
    Y = T.empty((8, 2000), T.float32)
    with T.Kernel(4, threads=128) as b:
        x = T.alloc_fragment((2, 2000), T.float32)
        by = T.alloc_fragment((2,), T.float32)
        T.copy(X[b * 2, 0], x)
        T.copy(By[b * 2], by)
        for i, j in T.Parallel(2, 2000):
            x[i, j] /= by[i]
        T.copy(x, Y[b * 2, 0])
    return Y


# REDEFINE: %{entry} = extremes
# RUN: %{check}
# extremes: inverse{{.*}}: float64 =
@T.macro
def any_float(n):
    """Zeros, infinities, NaNs and subnormals, and short mantissas, whose quotients are often ties."""
    bits = (n * 1640531527) ^ ((n * n * 668265263) >> 13)
    kept = T.if_then_else(n % 3 == 0, -1, T.if_then_else(n % 7 < 4, -(1 << 21), -(1 << 31) + 15))
    return T.reinterpret(T.if_then_else(n % 29 == 0, 255 << 23, bits & kept), T.float32)


@tilelang.jit
def extremes():
    Y = T.empty((256, 1024), T.float32)
    with T.Kernel(256, threads=128) as b:
        x = T.alloc_fragment((1024,), T.float32)
        by = any_float(b + 1)
        for j in T.Parallel(1024):
            x[j] = any_float(b * 1024 + j)
        for j in T.Parallel(1024):
            x[j] /= by
        for j in T.Parallel(1024):
            Y[b, j] = T.if_then_else(T.isnan(x[j]), 7.0, x[j])
    return Y


# REDEFINE: %{entry} = nibbles
# RUN: %{check}
# nibbles: call lop3.and_or({{.*}} * 65537, uint32(15728655),
# nibbles: call sub.f16x2
# nibbles: call mul.f16x2
@tilelang.jit
def nibbles(Packed: T.Tensor((64, 32), T.uint8), Zero: T.Tensor((64,), T.uint8), Scale: T.Tensor((64,), T.float16)):
    W = T.empty((64, 64), T.float16)
    with T.Kernel(1, threads=128):
        for n, k in T.Parallel(64, 64):
            code = (T.cast(Packed[n, k // 2], T.int32) >> (k % 2 * 4)) & 15
            W[n, k] = T.cast(code - (T.cast(Zero[n], T.int32) * 37 & 255), T.float16) * Scale[n]
    return W


# REDEFINE: %{entry} = interleaved
# RUN: %{check}
# interleaved: move destination=&packed_words[{{.*}} bytes=16
# interleaved: call prmt(packed_words[
@tilelang.jit
def interleaved(Packed: T.Tensor((64, 32), T.uint8)):
    Y = T.empty((64, 64), T.float32)
    with T.Kernel(1, threads=128):
        packed = T.alloc_shared((64, 32), T.uint8)
        identity = T.alloc_shared((64, 64), T.float16)
        w = T.alloc_fragment((64, 64), T.float16)
        acc = T.alloc_fragment((64, 64), T.float32)
        for n, k in T.Parallel(64, 32):
            packed[n, k] = Packed[n, k] * 37
        for n, k in T.Parallel(64, 64):
            identity[n, k] = T.if_then_else(n == k, 1, 0)
        for n, k in T.Parallel(64, 64):
            w[n, k] = T.cast(((T.cast(packed[n, k // 2], T.int32) >> (k % 2 * 4)) & 15) + 1, T.float16)
        T.gemm(w, identity, acc, clear_accum=True, policy=T.GemmWarpPolicy.FullRow)
        T.copy(acc, Y)
    return Y


# REDEFINE: %{entry} = fields
# RUN: %{check}
# fields-DAG: call sub.f16x2
# fields-DAG: call sub.bf16x2
@tilelang.jit
def fields(Words: T.Tensor((512,), T.int32), Bytes: T.Tensor((4096,), T.int8)):
    H = T.empty((4096,), T.float16)
    B = T.empty((4096,), T.bfloat16)
    S = T.empty((4096,), T.float16)
    with T.Kernel(1, threads=128):
        for k in T.Parallel(4096):
            H[k] = T.cast((Words[k // 8] * 123456789 >> (k % 8 * 4)) & 15, T.float16)
        for k in T.Parallel(4096):
            B[k] = T.cast(((Words[k // 8] * 123456789 >> (k % 8 * 4)) & 15) - 8, T.bfloat16)
        for k in T.Parallel(4096):
            S[k] = T.cast(T.cast(Bytes[k] * 37, T.int8), T.float16)
    return H, B, S


# REDEFINE: %{entry} = pairs
# RUN: %{check}
# pairs: call mul.bf16x2
# pairs: call pack.bf16
# pairs: call add.bf16x2
# pairs: call max.bf16x2
@tilelang.jit
def pairs(A: T.Tensor((1024,), T.bfloat16), B: T.Tensor((1024,), T.bfloat16), F: T.Tensor((1024,), T.float32)):
    C = T.empty((1024,), T.bfloat16)
    with T.Kernel(1, threads=128):
        for i in T.Parallel(1024):
            C[i] = T.max(A[i] * B[i] + T.cast(F[i], T.bfloat16), T.cast(0, T.bfloat16))
    return C


# REDEFINE: %{entry} = unaligned
# RUN: %{check}
# unaligned: X_batch[{{.*}}] = select(
# unaligned: Y[{{.*}}] = X_batch[
@tilelang.jit
def unaligned(X: T.Tensor((3, 4001), T.float32)):
    Y = T.empty((3, 4001), T.float32)
    with T.Kernel(3, threads=128) as b:
        for i in T.Parallel(4096):
            Y[b, i] = X[b, i] * 2
    return Y
