# Each mistake gets a message at its own line, in the author's terms.
# RUN: %python %S/Inputs/entries.py %tlc %s

import os
import torch
import tilelang
import tilelang.language as T
from not_installed import helper

Matrix = T.Tensor((64, 64), T.float16)

if __name__ == "__main__":
    WIDTH = 4

def undefined_name(X: Matrix, block=1):
    with T.Kernel(blok): pass  # error: 'blok' is not defined; did you mean 'block'?

def misspelt_builtin(X: Matrix):
    with T.Kernel(1): T.alloc_shard((4,), T.int8)  # error: did you mean 'alloc_shared'?

def misspelt_keyword(X: Matrix):
    with T.Kernel(1, thread=4): pass  # error: has no parameter 'thread'; did you mean 'threads'?

def misspelt_dtype(X: Matrix):
    with T.Kernel(1): T.alloc_var("flaot16")  # error: did you mean 'float16'?

def misspelt_binding(X: Matrix, block):  # error: -D blok names no parameter
    """-D blok=1"""

def unbound(X, rows):  # error: 'rows', 'M' and 'N' have no value; add -D rows=... -D M=...
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.int8)

def bad_binding(X: Matrix, block):  # error: in -D block=1//0: division by zero
    """-D block=1//0"""

def bound_at_run_time(X: Matrix, scale: T.float32):  # error: 'scale' is passed to the kernel at run time
    """-D scale=2"""

def set_under_main(X: Matrix):
    with T.Kernel(WIDTH): pass  # error: give its value with -D WIDTH=VALUE

def host_code(X: Matrix):
    with T.Kernel(torch.randn(3).numel()): pass  # error: 'torch.randn' cannot be used while compiling

def missing_module(X: Matrix):
    with T.Kernel(1): helper(X)  # error: the module 'not_installed'

def files():
    open("made", "w")  # error: cannot reach files

def processes():
    os.system("true")  # error: cannot reach files or processes

def raised():
    raise ValueError(f"bad size {3}")  # error: ValueError: bad size 3

def no_program():  # error: gives a int, not a T.prim_func
    return 3

def no_kernel(X: Matrix):  # error: launches nothing
    pass

def untyped_parameter():
    @T.prim_func
    def main(X): pass  # error: 'X' needs a type
    return main

def output_not_returned(X: Matrix):
    Y = T.empty(4, dtype=T.int8)  # error: 'Y' is from T.empty, so it must be returned
    with T.Kernel(1): pass

def input_returned(X: Matrix):
    with T.Kernel(1): pass
    return X  # error: returns its T.empty tensors and nothing else

def outside_kernel(X: Matrix):
    X[0, 0] = 1  # error: belongs inside 'with T.Kernel(...)'

def nested_kernel(X: Matrix):
    with T.Kernel(1), T.Kernel(1): pass  # error: cannot stand inside another

def unused_loop(X: Matrix):
    with T.Kernel(1): T.Parallel(4)  # error: does nothing by itself

def wrong_rank(X: Matrix):
    with T.Kernel(1): X[0] = 1  # error: 'X' has 2 dimensions, but is given 1 index

def float_index(X: Matrix):
    with T.Kernel(1): X[0, X[0, 0]] = 1  # error: an index must be an integer, but 'X[0, 0]' is float16

def integer_division(X: Matrix):
    with T.Kernel(2) as b: X[0, 0] = b / 2  # error: use '//'

def wide_shift(X: Matrix):
    with T.Kernel(2) as b: X[0, 0] = b << 32  # error: cannot shift an int32 by 32 bits

def mixed_float8(X: Matrix):
    with T.Kernel(1): T.float8_e4m3(X[0, 0]) + T.float8_e5m2(X[0, 0])  # error: have no common type

def run_time_extent(X: Matrix):
    with T.Kernel(2) as b: T.alloc_shared((b + 1,), T.int8)  # error: must be a compile-time constant, but 'b + 1'

def list_in_a_loop(X: Matrix):
    with T.Kernel(1):
        for i in range(2): X[0, i] = [1, 2][i]  # error: 'range' is a run-time loop

def branch_in_plain_code(X: Matrix):
    def relu(x):
        if x > 0: return x  # error: known only at run time
    with T.Kernel(1): relu(X[0, 0])

def out_of_scope(X: Matrix):
    with T.Kernel(2) as b:
        x = b
        if b > 0: x = b + 1
        X[0, 0] = x  # error: 'x' is read after the end of the run-time block

def smuggled_index(X: Matrix):
    with T.Kernel(1):
        kept = []
        for i in T.serial(4): kept.append(i)
        X[0, kept[0]] = 1  # error: 'i' is used after the end

def tile_of_another_kernel(X: Matrix):
    with T.Kernel(1): s = T.alloc_shared((64, 64), T.float16)
    with T.Kernel(1): T.copy(s, X)  # error: 's' is used after the end of the block or kernel

def run_time_return(X: Matrix):
    with T.Kernel(2) as b:
        if b > 0: return  # error: T.thread_return() ends a thread

def break_when_unrolled(X: Matrix):
    with T.Kernel(2) as b:
        for i in (1, 2):
            if b > i: break  # error: unrolled at compile time

def break_in_parallel(X: Matrix):
    with T.Kernel(1):
        for i in T.Parallel(4): break  # error: have no order

def loop_else(X: Matrix):
    with T.Kernel(2) as b:
        while b < X[0, 0]: pass  # error: cannot have an 'else'
        else: pass

def always_true(X: Matrix):
    with T.Kernel(1):
        while True: pass  # error: always true

def copy_in_parallel(X: Matrix):
    with T.Kernel(1):
        for i in T.Parallel(4): T.copy(X[0, :], X[1, :])  # error: cannot stand in T.Parallel

def parallel_in_parallel(X: Matrix):
    with T.Kernel(1):
        for i in T.Parallel(4):
            for j in T.Parallel(i): X[i, j] = 0  # error: use T.serial for the inner loop

def copy_shapes(X: Matrix):
    with T.Kernel(1): T.copy(X, T.alloc_shared((32, 64), T.float16))  # error: 'X' has extents (64, 64)

def reduce_shapes(X: Matrix):
    with T.Kernel(1):
        a, b = T.alloc_fragment((4, 8), T.float32), T.alloc_fragment(8, T.float32)
        T.reduce_sum(a, b)  # error: leaves (4), but 'b' is (8)

def gemm_shapes(X: Matrix):
    with T.Kernel(1):
        a, c = T.alloc_shared((64, 32), T.float16), T.alloc_fragment((64, 32), T.float32)
        T.gemm(a, a, c)  # error: 'a' has 32 columns, but 'a' has 64 rows

def gemm_types(X: Matrix):
    with T.Kernel(1):
        a, c = T.alloc_shared((64, 64), T.float16), T.alloc_fragment((64, 64), T.float32)
        T.gemm(a, c, c)  # error: must have one dtype

def view_size(X: Matrix):
    T.view(X, dtype=T.float32)  # error: a view must have the bits of its buffer

def atomic_on_fragment(X: Matrix):
    with T.Kernel(1): T.atomic_add(T.alloc_fragment(4, T.int32)[0], 1)  # error: needs global or shared memory

def not_a_reducer(X: Matrix):
    with T.Kernel(1): T.reducer_update(X[0, 0], 1)  # error: is not from T.alloc_reducer

def layout_too_large(X: Matrix):
    with T.Kernel(1):  # error: spreads over 8128 elements
        T.annotate_layout({X: T.Layout(X.shape, lambda i, j: [2 * i, j])})

def unfitted_layout(X: Matrix):
    with T.Kernel(1, threads=8):
        for i in T.Parallel(8, loop_layout=T.Fragment((8,), lambda i: (i * 3 % 8, 0))):  # error: depends on its thread
            X[0, i] = T.get_thread_binding()

def too_many_threads(X: Matrix):
    with T.Kernel(1, threads=(64, 32)): pass  # error: at most 1024 threads

def uneven_clusters(X: Matrix):
    with T.Kernel(3, cluster_dims=2): pass  # error: do not divide

def bulk_copy_on_ampere(X: Matrix):
    """-t sm_80"""
    with T.Kernel(1): T.tma_copy(T.alloc_shared((64, 64), T.float16), X)  # error: T.tma_copy is not available on sm_80

def atomic_on_cpu(X: Matrix):
    """-t cpu"""
    with T.Kernel(1): T.atomic_add(X[0, 0], 1)  # error: say threads=1

def nan_on_amd(X: Matrix):
    """-t gfx942"""
    with T.Kernel(1):
        a, b = T.alloc_fragment((4, 8), T.float16), T.alloc_fragment(4, T.float16)
        T.reduce_max(a, b, nan_propagate=True)  # error: not available on gfx942

def unsupported(X: Matrix):
    with T.Kernel(1): T.tma_load(X, X)  # error: T.tma_load is not supported

def step_limit():
    sum(zip(range(10**9), ()))  # error: limit

def memory_limit():
    text = "x"
    while True: text += text  # error: the limit of 256 MiB

def call_limit():
    def again(): return [again() for _ in "x"]  # error: depth limit
    again()

def depth_limit():
    items = []
    items.append(items)
    repr(items)  # error: depth limit

def integer_limit():
    10**100  # error: the limit of 128 bits

def tile_limit(X: Matrix):
    with T.Kernel(1): T.alloc_shared((2**20, 2**20), T.int8)  # error: up to the limit

def tile_past_every_limit(X: Matrix):
    with T.Kernel(1): T.alloc_shared((2**40, 2**40), T.int8)  # error: reaches the limit of 2^56 elements

def expression_limit(n: T.int32):
    for _ in range(64): n = n * n  # error: the limit of 4096 operations

def rebinding_in_a_branch(X: Matrix):
    with T.Kernel(2) as b:
        x = 0
        if b > 0: x = 1  # warning: 'x' is rebound at compile time
        X[0, 0] = x

def lost_sum(X: Matrix):
    with T.Kernel(1):
        total = 0.0
        for i in T.serial(4):
            total += X[0, i]  # warning: carries nothing to the loop's next turn
            X[1, i] = total

def dead_code(X: Matrix):
    with T.Kernel(1):
        for i in T.serial(4):
            break
            X[0, i] = 1  # warning: never runs

def identity(X: Matrix):
    def pick(i):
        if i == 0: return 1  # warning: the same expression
        return 2
    with T.Kernel(2) as b: X[0, 0] = pick(b)

def lost_update(X: Matrix):
    with T.Kernel(1):
        for i, j in T.Parallel(4, 3):
            X[i, 3] += X[i, j]  # warning: iterations with different 'j' update the same element

def uneven_fill(X: Matrix):
    with T.Kernel(1):
        T.fill(X, T.get_thread_binding())  # warning: the value of this fill depends on the thread index

def stages_by_position(X: Matrix):
    with T.Kernel(1):
        for k in T.Pipelined(4, 2):  # warning: the second argument of T.Pipelined is its end
            X[k, 0] = 1

def thread_before_the_first(X: Matrix):
    with T.Kernel(1):
        tile = T.alloc_shared((64, 64), T.float16)
        threads = T.Fragment((64, 64), forward_thread_fn=lambda i, j: i - 1)
        T.copy(X, tile, loop_layout=threads)  # warning: this copy's 'loop_layout' is ignored

def search_in_a_number(X: Matrix):
    with T.Kernel(1): X[0, 0] = 1 in float("nan")  # error: expected a sequence that is known at compile time

def number_plus_text(X: Matrix):
    assert float("nan") != float("nan") and float("nan") != "a"
    with T.Kernel(1): X[0, 0] = float("nan") + "a"  # error: TypeError

def huge_but_empty(X):
    X: T.Tensor((2**62, 0), T.float16)  # error: reaches the limit of 2^56 elements
    with T.Kernel(1): pass

def huge_slice(X: Matrix):
    with T.Kernel(1): T.clear(X[: 2**63 - 1, :])  # error: reaches the limit of 2^56 elements

def huge_view(X: Matrix):
    with T.Kernel(1): T.view(X, (2**60 + 4096,))  # error: reaches the limit of 2^56 elements
