version_info = (3, 12, 0)
maxsize = 2**63 - 1
platform = "linux"
path = _inert("sys.path")

def __getattr__(name): return _unavailable("sys." + name, "tlc does not provide it")
