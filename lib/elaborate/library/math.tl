# The rest of the module is in PythonBuiltins.cpp.
import math

pi = 3.141592653589793
e = 2.718281828459045
tau = 2 * pi
inf = float("inf")
nan = float("nan")

def log(x, base=None): return math._log(x) if base is None else math._log(x) / math._log(base)
def isnan(x): return x != x
def isinf(x): return abs(x) == inf
def isfinite(x): return abs(x) < inf
def isclose(a, b, rel_tol=1e-9, abs_tol=0.0): return a == b or abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)
def ldexp(x, i): return x * 2.0**i
def radians(x): return x * (pi / 180)
def degrees(x): return x * (180 / pi)
def factorial(n): return prod(range(1, n + 1))
def comb(n, k): return prod(range(n - k + 1, n + 1)) // factorial(k) if k <= n else 0

def prod(iterable, start=1):
    for item in iterable: start = start * item
    return start

def gcd(*numbers):
    a = 0
    for b in numbers:
        while b: a, b = b, a % b
    return abs(a)

def lcm(*numbers):
    a = 1
    for b in numbers: a = abs(a * b) // gcd(a, b) if a and b else 0
    return a

def isqrt(n):
    if n < 0: raise ValueError("isqrt() of a negative number")
    root = n
    while root * root > n: root = (root + n // root) // 2
    return root
