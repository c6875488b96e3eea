# Python's builtins, beside those of PythonBuiltins.cpp. `_str_strip` is the method `strip` of a str, and so on.

NotImplemented = _inert("NotImplemented")
Ellipsis = ...
__debug__ = True
bytes = str
complex = _inert("complex")

def _refused(name): return _unavailable(name, "compile-time code cannot reach files, processes or other code")
open = _refused("open")
input = _refused("input")
exec = _refused("exec")
eval = _refused("eval")
exit = _refused("exit")
__import__ = _refused("__import__")

class BaseException:
    def __init__(self, *args): self.args = args
    def __str__(self): return ", ".join([str(each) for each in getattr(self, "args", ())])
class Exception(BaseException): pass
class ArithmeticError(Exception): pass
class AssertionError(Exception): pass
class AttributeError(Exception): pass
class ImportError(Exception): pass
class LookupError(Exception): pass
class NameError(Exception): pass
class OSError(Exception): pass
class RuntimeError(Exception): pass
class StopIteration(Exception): pass
class TypeError(Exception): pass
class ValueError(Exception): pass
class Warning(Exception): pass
class DeprecationWarning(Warning): pass
class FileNotFoundError(OSError): pass
class IndexError(LookupError): pass
class KeyError(LookupError): pass
class ModuleNotFoundError(ImportError): pass
class NotImplementedError(RuntimeError): pass
class OverflowError(ArithmeticError): pass
class UserWarning(Warning): pass
class ZeroDivisionError(ArithmeticError): pass

def sum(iterable, start=0):
    for item in iterable: start = start + item
    return start

def all(iterable):
    result = True
    for item in iterable:
        result = result and item
        if not _is_run_time(result) and not result: return False
    return result if _is_run_time(result) else True

def any(iterable):
    result = False
    for item in iterable:
        result = result or item
        if not _is_run_time(result) and result: return True
    return result if _is_run_time(result) else False

def zip(*iterables, strict=False):
    lists = [list(each) for each in iterables]
    lengths = [len(each) for each in lists]
    if strict and len(set(lengths)) > 1: raise ValueError("the arguments of zip() differ in length")
    return (tuple([each[i] for each in lists]) for i in range(min(lengths, default=0)))

def enumerate(iterable, start=0):
    items = list(iterable)
    return ((start + i, items[i]) for i in range(len(items)))

def reversed(sequence): return iter(list(sequence)[::-1])
def map(function, *iterables): return (function(*items) for items in zip(*iterables))
def filter(function, iterable): return (item for item in iterable if (function(item) if function else item))
def divmod(a, b): return a // b, a % b
def pow(base, exp, mod=None): return base**exp if mod is None else base**exp % mod
def hex(number): return format(number, "#x")
def bin(number): return format(number, "#b")
def vars(instance): return instance.__dict__

def issubclass(derived, base):
    if isinstance(base, tuple): return any([issubclass(derived, each) for each in base])
    return derived is base or base is object or base in getattr(derived, "__mro__", ())

def _int_bit_length(self): return len(format(abs(self), "b")) if self else 0
def _int_bit_count(self): return format(self, "b").count("1")
def _int_is_integer(self): return True
def _float_is_integer(self): return self == self // 1

def _int_astype(self, dtype):
    import tilelang.language as T
    return T.cast(self, dtype)
_float_astype = _int_astype

def _str_startswith(self, prefix):
    return any([self[:len(each)] == each for each in (prefix if isinstance(prefix, tuple) else [prefix])])
def _str_endswith(self, suffix):
    return any([not each or self[-len(each):] == each for each in (suffix if isinstance(suffix, tuple) else [suffix])])
def _str_removeprefix(self, prefix): return self[len(prefix):] if self.startswith(prefix) else self
def _str_removesuffix(self, suffix): return self[:len(self) - len(suffix)] if self.endswith(suffix) else self
def _str_strip(self, chars=None): return self.lstrip(chars).rstrip(chars)
def _str_rstrip(self, chars=None): return self[::-1].lstrip(chars)[::-1]
def _str_isdigit(self): return self != "" and self.lstrip("0123456789") == ""
def _str_isalpha(self): return self != "" and self.lower().lstrip("abcdefghijklmnopqrstuvwxyz") == ""
def _str_count(self, sub): return len(self.split(sub)) - 1
def _str_replace(self, old, new, count=-1): return new.join(self.split(old, count))
def _str_splitlines(self): return self.removesuffix("\n").split("\n") if self else []
def _str_capitalize(self): return self[:1].upper() + self[1:].lower()
def _str_rsplit(self, sep=None, maxsplit=-1): return [each[::-1] for each in self[::-1].split(sep and sep[::-1], maxsplit)][::-1]

def _str_lstrip(self, chars=None):
    at = 0
    while at < len(self) and self[at] in (" \t\r\n" if chars is None else chars): at += 1
    return self[at:]

def _str_split(self, sep=None, maxsplit=-1):
    if sep is None: return [word for word in self.replace("\t", " ").replace("\n", " ").split(" ", maxsplit) if word]
    if not sep: raise ValueError("the separator is empty")
    parts, start = [], 0
    while len(parts) != maxsplit and (end := self.find(sep, start)) >= 0:
        parts.append(self[start:end])
        start = end + len(sep)
    return parts + [self[start:]]

def _str_partition(self, sep):
    parts = self.split(sep, 1)
    return (parts[0], sep, parts[1]) if len(parts) == 2 else (self, "", "")

def _str_index(self, sub):
    if sub not in self: raise ValueError(f"{sub!r} is not in the string")
    return self.find(sub)

def _list_extend(self, iterable): self += iterable
def _list_insert(self, index, item): self[index:index] = [item]
def _list_remove(self, item): del self[self.index(item)]
def _list_clear(self): self[:] = []
def _list_copy(self): return self[:]
def _list_reverse(self): self[:] = self[::-1]
def _list_sort(self, key=None, reverse=False): self[:] = sorted(self, key=key, reverse=reverse)
def _list_count(self, item): return len([each for each in self if each == item])

def _list_pop(self, index=-1):
    item = self[index]
    del self[index]
    return item

def _list_index(self, item):
    for i, each in enumerate(self):
        if each == item: return i
    raise ValueError(f"{item!r} is not in the sequence")
_tuple_index = _list_index
_tuple_count = _list_count

def _dict_keys(self): return list(self)
def _dict_values(self): return [self[key] for key in self]
def _dict_items(self): return [(key, self[key]) for key in self]
def _dict_copy(self): return dict(self)

def _dict_update(self, *args, **more):
    for key, value in dict(*args, **more).items(): self[key] = value

def _dict_setdefault(self, key, default=None):
    if key not in self: self[key] = default
    return self[key]

def _dict_pop(self, key, *default):
    if default and key not in self: return default[0]
    value = self[key]
    del self[key]
    return value

def _dict_clear(self):
    for key in list(self): del self[key]

def _set_add(self, item): self[item] = None
def _set_remove(self, item): del self[item]
def _set_copy(self): return set(self)
def _set_union(self, other): return self | set(other)
def _set_intersection(self, other): return self & set(other)
def _set_difference(self, other): return self - set(other)
def _set_issubset(self, other): return not self - set(other)

def _set_discard(self, item):
    if item in self: del self[item]

def _set_update(self, iterable):
    for item in iterable: self.add(item)
