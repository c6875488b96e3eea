import tilelang
import tilelang.language as T


@tilelang.jit
def fill(Y, N=8, value=1, block=4, dtype=T.int32):
    Y: T.Tensor((N,), dtype)
    assert block < 1000, "the block is too large"
    with T.Kernel(T.ceildiv(N, block), threads=32) as b:
        for i in T.Parallel(block):
            Y[b * block + i] = value
