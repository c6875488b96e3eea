import typing as abc

OrderedDict = dict

def namedtuple(typename, field_names, defaults=()):
    names = field_names.replace(",", " ").split() if isinstance(field_names, str) else list(field_names)
    class Record(abc.NamedTuple): pass
    Record._fields = tuple(names)
    Record._field_defaults = dict(zip(names[len(names) - len(defaults):], defaults))
    return Record

def __getattr__(name): return _unavailable("collections." + name, "tlc does not provide it")
