# Every type under copy, guarded copy, fill and cast, at every vector width up to 256 bits.
# RUN: %python %S/Inputs/matrix.py %tlc sm_75,sm_90,sm_120 | FileCheck %s
# CHECK: 22 types verified
import tilelang.language as T

TYPES = """bool int4 uint4 int8 uint8 int16 uint16 int32 uint32 int64 uint64 float4_e2m1fn float8_e4m3fn float8_e5m2
    float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu float16 bfloat16 tfloat32 float32 float64""".split()
ROWS = 32
SIZE = 3 * 64 * ROWS


def bits_of(dtype):
    return 8 if dtype == "bool" else T.dtype(dtype).bits


def matrix(dtype="float16"):
    # A row is three times as long as a tile is wide, so that no wider vector is aligned.
    widths = [width for width in (1, 2, 4, 8, 16, 32, 64) if width * bits_of(dtype) <= 256]

    @T.prim_func
    def main(
        X: T.Tensor((SIZE,), dtype),
        Raw: T.Tensor((2 * SIZE,), "float32"),
        Copied: T.Tensor((len(widths), SIZE), dtype),
        Cast: T.Tensor((len(TYPES), ROWS, 64), dtype),
    ):
        with T.Kernel(1, threads=ROWS):
            for n, width in enumerate(widths):
                rows = SIZE // (3 * width)
                source = T.reshape(X, (rows, 3 * width))
                result = T.reshape(Copied, (len(widths), rows, 3 * width))
                shared = T.alloc_shared((ROWS, width), dtype)
                fragment = T.alloc_fragment((ROWS, width), dtype)
                T.copy(source[0, width], shared)
                T.copy(shared, fragment)
                T.copy(fragment, result[n, 0, 0])
                # Over the last row, and then over the last column by half a vector.
                T.copy(source[rows - 5, 0], fragment)
                T.copy(fragment, result[n, 0, width])
                T.copy(source[0, 3 * width - (width + 1) // 2], shared)
                T.copy(shared, result[n, rows - 7, 2 * width])
                T.fill(fragment, 2)
                T.copy(fragment, shared)
                T.fill(shared[3:9, :], 1)
                T.copy(shared, result[n, ROWS, 0])
                T.fill(result[n, ROWS : 2 * ROWS, width : 2 * width], 4)
        with T.Kernel(1, threads=ROWS):
            for n, other in enumerate(TYPES):
                width = widths[(n + TYPES.index(dtype)) % len(widths)]
                source = T.view(Raw, (64 * SIZE // bits_of(other) // (3 * width), 3 * width), other)
                fragment = T.alloc_fragment((ROWS, width), dtype)
                T.copy(source[0, width], fragment)
                T.copy(fragment, Cast[n, 0, 0])

    return main
