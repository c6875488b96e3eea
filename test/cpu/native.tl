# Native code agrees with the reference executor, on this machine's vectors and on the narrowest.
# RUN: %tlc %s -t cpu --verify --on device -e product
# RUN: %tlc %s -t cpu --verify --on device -e product -D turn_a=True -D turn_b=True -D dtype=bfloat16 -D tile=7,45,3
# RUN: %tlc %s -t cpu --verify --on device -e product -D dtype=int8 -D total=int32 -D tile=16,8,64
# RUN: %tlc %s -t cpu --verify --on device -e reductions
# RUN: %tlc %s -t cpu --verify --on device -e reductions -D dtype=int16 -D width=5
# RUN: %tlc %s -t cpu --verify --on device -e lanes
# RUN: %tlc %s -t cpu --verify --on device -e lanes --cpu %oldest_cpu
# RUN: %tlc %s -t cpu --verify --on device -e one_at_a_time
# RUN: env TLC_NUM_THREADS=4 %tlc %s -t cpu --verify --on device -e counts
# RUN: %tlc %s -t cpu --verify --on device -e in_step
import tilelang
import tilelang.language as T


@tilelang.jit
def product(A, B, tile=(64, 64, 32), turn_a=False, turn_b=False, dtype="float32", total="float32"):
    """Interior tiles take the unchecked copies, and the edges the masked ones."""
    (m, n, k), (M, N, K) = tile, (70, 150, 75)
    A: T.Tensor((K, M) if turn_a else (M, K), dtype)
    B: T.Tensor((N, K) if turn_b else (K, N), dtype)
    C = T.empty((M, N), total)
    with T.Kernel(T.ceildiv(N, n), T.ceildiv(M, m)) as (x, y):
        a = T.alloc_shared((k, m) if turn_a else (m, k), dtype)
        b = T.alloc_shared((n, k) if turn_b else (k, n), dtype)
        c = T.alloc_fragment((m, n), total)
        for s in T.Pipelined(T.ceildiv(K, k), num_stages=2):
            T.copy(A[s * k, y * m] if turn_a else A[y * m, s * k], a)
            T.copy(B[x * n, s * k] if turn_b else B[s * k, x * n], b)
            T.gemm(a, b, c, transpose_A=turn_a, transpose_B=turn_b, clear_accum=s == 0)
        T.copy(c, C[y * m, x * n])
    return C


@tilelang.jit
def reductions(X, dtype="float32", width=203):
    X: T.Tensor((11, width), dtype)
    Rows = T.empty((2, 11), dtype)
    Columns = T.empty((width,), dtype)
    Scanned = T.empty((11, width), dtype)
    with T.Kernel(1) as _:
        x = T.alloc_shared((11, width), dtype)
        row = T.alloc_fragment((11,), dtype)
        column = T.alloc_fragment((width,), dtype)
        T.copy(X, x)
        T.reduce_absmax(x, row, dim=1)
        T.copy(row, Rows[0, :])
        T.reduce_sum(x, row, dim=1, clear=False)
        T.copy(row, Rows[1, :])
        T.reduce_min(x, column, dim=0)
        T.copy(column, Columns)
        T.copy(x[0:10, :], x[1:11, :])
        T.cumsum(x, dim=0, reverse=True)
        T.cumsum(x, dim=1)
        T.copy(x, Scanned)
    return Rows, Columns, Scanned


@tilelang.jit
def lanes(X, Where):
    """Branches, variables and loops of each lane's own, gathers that leave the tensor, and a run-time extent."""
    n = T.dynamic("n")
    X: T.Tensor((n,), T.float32)
    Where: T.Tensor((n,), T.int32)
    Y = T.empty((3, n), T.float32)
    with T.Kernel(T.ceildiv(n, 44)) as b:
        for i in T.Parallel(44):
            at = b * 44 + i
            total = T.alloc_var(T.float32)
            for k in T.serial(3):
                if X[at + k - 1] > 0:
                    total += X[at + k - 1]
                elif Where[at] % 2 == 0:
                    total -= X[k]
            Y[0, at] = total
            Y[1, at] = X[Where[at] * 7 - 20] + T.if_then_else(at < 0, X[n + 100000], X[n - 1 - at])
    with T.Kernel(1) as _:
        for i in T.Parallel(n):
            Y[2, i] = X[i // 3]
    return Y


@tilelang.jit
def one_at_a_time(X):
    """Loops that lanes cannot run in step, and stores that share a byte."""
    X: T.Tensor((37,), T.int32)
    Steps = T.empty((37,), T.int32)
    Packed = T.empty((38,), T.int4)
    with T.Kernel(1) as _:
        for i in T.Parallel(37):
            left = T.alloc_var(T.int32, T.abs(X[i]) % 50)
            steps = T.alloc_var(T.int32)
            while left > 1:
                left = T.if_then_else(left % 2 == 0, left // 2, 3 * left + 1)
                if left == 5:
                    continue
                steps += 1
                if steps > 20:
                    break
            Steps[i] = steps
    with T.Kernel(38) as b:
        for i in T.Parallel(1):
            Packed[b + i] = X[b]
    return Steps, Packed


@tilelang.jit
def counts(X, Bins):
    X: T.Tensor((64, 8192), T.int32)
    Bins: T.Tensor((7,), T.int32)
    with T.Kernel(64) as b:
        for i in T.Parallel(8192):
            T.atomic_add(Bins[X[b, i] % 8], 1)


@tilelang.jit
def in_step(X):
    """There are more blocks at the barrier than most machines have cores."""
    X: T.Tensor((40, 8), T.int32)
    Y = T.empty((40, 8), T.int32)
    with T.Kernel(40) as b:
        for i in T.Parallel(8):
            X[b, i] += b
        T.sync_grid()
        for i in T.Parallel(8):
            Y[b, i] = X[39 - b, i]
    return Y
