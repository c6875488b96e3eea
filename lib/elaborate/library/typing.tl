TYPE_CHECKING = False
List, Tuple, Dict, Set = list, tuple, dict, set

def cast(kind, value): return value

class NamedTuple(tuple):
    def __init_subclass__(cls):
        cls._fields = cls.__match_args__ = tuple(cls.__annotations__)
        cls._field_defaults = {name: cls.__dict__[name] for name in cls._fields if name in cls.__dict__}

    @classmethod
    def __class_call__(cls, *args, **keywords):
        given = cls._field_defaults | dict(zip(cls._fields, args)) | keywords
        if len(args) > len(cls._fields) or set(given) != set(cls._fields):
            raise TypeError(f"'{cls.__name__}' takes the fields {cls._fields}")
        record = _instance(cls, tuple([given[name] for name in cls._fields]))
        for name in given: setattr(record, name, given[name])
        return record

    def _asdict(self): return dict(zip(self._fields, self))
    def _replace(self, **changes): return type(self)(**(self._asdict() | changes))

def __getattr__(name): return _inert(name)
