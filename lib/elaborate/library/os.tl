def getenv(key, default=None):
    value = environ.changed.get(key, _getenv(key))
    return default if value is None else value

class _Environment:
    # What the source sets stays here, and never reaches the process.
    changed = {}
    def get(self, key, default=None): return getenv(key, default)
    def __contains__(self, key): return getenv(key) is not None
    def __setitem__(self, key, value): self.changed[key] = value

    def __getitem__(self, key):
        if key not in self: raise KeyError(f"the environment has no variable {key!r}")
        return getenv(key)

    def setdefault(self, key, default):
        self[key] = getenv(key, default)
        return self[key]

environ = _Environment()

class _Paths:
    # Arithmetic on names alone, for the include flags that kernel libraries build.
    def abspath(self, path): return path
    def basename(self, path): return path[path.rfind("/") + 1:]
    def dirname(self, path): return path[:max(path.rfind("/"), 0)]
    def join(self, *parts): return "/".join([part for part in parts if part])
    def __getattr__(self, name): return __getattr__("path." + name)

path = _Paths()

def __getattr__(name): return _unavailable("os." + name, "compile-time code cannot reach files or processes")
