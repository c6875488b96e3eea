def _identity(value, *ignored): return value
cache = _identity
cached_property = property

def lru_cache(maxsize=None, typed=False): return maxsize if callable(maxsize) else _identity
def wraps(wrapped): return _identity

def partial(function, /, *args, **keywords):
    return lambda *more, **later: function(*args, *more, **(keywords | later))

def reduce(function, iterable, *initial):
    items = [*initial, *iterable]
    if not items: raise TypeError("reduce() has no items and no initial value")
    result = items[0]
    for item in items[1:]: result = function(result, item)
    return result

def __getattr__(name): return _unavailable("functools." + name, "tlc does not provide it")
