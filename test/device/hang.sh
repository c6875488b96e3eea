# A kernel that never ends is reported, and does not hold up the command. device-test: alone
cat >spin.tl <<'END'
import tilelang.language as T

@T.prim_func
def spin(Flag: T.Tensor((1,), "int32")):
    with T.Kernel(1, threads=32):
        seen = T.alloc_var("int32")
        while seen != 123456789:
            seen = T.atomic_load(Flag[0], memory_order="acquire")
END
if "$TLC" spin.tl --run --on device --timeout 1 2>errors; then exit 1; fi
cat errors
grep -q "has not finished" errors
