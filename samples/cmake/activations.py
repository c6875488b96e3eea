import tilelang.language as T


def relu(x):
    return T.max(x, 0)


def square(x):
    return x * x
