# NumPy's functions of one number, which factories use in place of `math`'s.
import math
from math import e, exp, exp2, gcd, inf, lcm, log, log2, log10, nan, pi, prod, sqrt

def ceil(x): return float(math.ceil(x))
def floor(x): return float(math.floor(x))

def __getattr__(name): return _unavailable("numpy." + name, "NumPy does not run inside tlc; pass the value with -D")
