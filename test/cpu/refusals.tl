# RUN: not %tlc %s -t cpu --emit ll -e indexed 2>&1 | FileCheck %s --check-prefix=INDEXED
# RUN: not %tlc %s -t cpu --emit ll -e repeated 2>&1 | FileCheck %s --check-prefix=REPEATED
# RUN: %tlc %s -t cpu --emit ll -e repeated -D threads=1 | FileCheck %s --check-prefix=ONCE
# RUN: not %tlc %s -t cpu --emit ll -e external 2>&1 | FileCheck %s --check-prefix=EXTERNAL
# RUN: not %tlc %s -t cpu --emit ll -e asserts --cpu abacus 2>&1 | FileCheck %s --check-prefix=PROCESSOR
# RUN: not %tlc %s -t cpu --run --on device -e asserts 2>&1 | FileCheck %s --check-prefix=ASSERTS
# PROCESSOR: 'abacus' is no {{.*}} processor{{.*}}[unknown-processor]
import tilelang
import tilelang.language as T


@tilelang.jit
def indexed(X):
    X: T.Tensor((128,), T.int32)
    with T.Kernel(1) as _:
        # INDEXED: refusals.tl:[[@LINE+1]]:{{.*}} thread {{.*}}cpu
        X[T.get_thread_binding()] = 1


@tilelang.jit
def repeated(X, threads=128):
    X: T.Tensor((1,), T.int32)
    with T.Kernel(1, threads=threads) as _:
        # ONCE: cmpxchg
        # REPEATED: refusals.tl:[[@LINE+1]]:{{.*}}threads=1
        T.atomic_add(X[0], 1)


@tilelang.jit
def external(X):
    X: T.Tensor((1,), T.int32)
    with T.Kernel(1) as _:
        # EXTERNAL: refusals.tl:[[@LINE+1]]:{{.*}}'twice' [not-on-cpu]
        X[0] = T.call_extern("int32", "twice", X[0])


@tilelang.jit
def asserts(X):
    X: T.Tensor((1,), T.int32)
    with T.Kernel(1) as _:
        # ASSERTS: refusals.tl:[[@LINE+1]]:{{.*}}assertion failed: 100%s wrong
        T.device_assert(X[0] != X[0] // 1 * 1, "100%s wrong")


# RUN: not %tlc %s -t cpu --verify -e wild 2>&1 | FileCheck %s --check-prefix=WILD
@tilelang.jit
def wild(X):
    X: T.Tensor((4,), T.int64)
    with T.Kernel(1) as _:
        far = T.make_tensor(X[0], (4,), T.int64)
        # WILD: refusals.tl:[[@LINE+1]]:{{.*}}[out-of-bounds]
        X[1] = far[0]
