from tilelang import cdiv, next_power_of_2

def __getattr__(name): return _unavailable("triton." + name, "tlc does not provide it")
