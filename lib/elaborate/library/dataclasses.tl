MISSING = object()

class Field:
    def __init__(self, default=MISSING, default_factory=MISSING, init=True, **ignored):
        self.default, self.default_factory, self.init = default, default_factory, init
field = Field

def _initialise(self, *args, **keywords):
    owner = type(self).__name__
    names = [each.name for each in fields(self) if each.init]
    if len(args) > len(names): raise TypeError(f"'{owner}' takes {len(names)} arguments, but is given {len(args)}")
    given = dict(zip(names, args))
    for name in keywords:
        if name not in names or name in given: raise TypeError(f"'{owner}' cannot take the keyword '{name}'")
    given.update(keywords)
    for each in fields(self):
        if each.name in given: setattr(self, each.name, given[each.name])
        elif each.default_factory is not MISSING: setattr(self, each.name, each.default_factory())
        elif each.default is not MISSING: setattr(self, each.name, each.default)
        elif each.init: raise TypeError(f"'{owner}' needs a value for '{each.name}'")
    if hasattr(self, "__post_init__"): self.__post_init__()

def dataclass(cls=None, **options):
    if cls is None: return dataclass
    found = dict(getattr(cls, "__dataclass_fields__", {}))
    for name in cls.__annotations__:
        default = cls.__dict__.get(name, MISSING)
        found[name] = default if isinstance(default, Field) else Field(default)
        found[name].name = name
    cls.__dataclass_fields__ = found
    cls.__match_args__ = tuple(found)
    methods = {
        "__init__": _initialise,
        "__eq__": lambda self, other: type(self) is type(other) and astuple(self) == astuple(other),
        "__repr__": lambda self: f"{cls.__name__}({', '.join([f'{k}={v!r}' for k, v in asdict(self).items()])})",
    }
    for name in methods:
        if name not in cls.__dict__: setattr(cls, name, methods[name])
    return cls

def is_dataclass(value): return hasattr(value, "__dataclass_fields__")
def fields(value): return tuple(value.__dataclass_fields__.values())
def asdict(value): return {each.name: getattr(value, each.name) for each in fields(value)}
def astuple(value): return tuple(asdict(value).values())

def replace(value, **changes):
    return type(value)(**({each.name: getattr(value, each.name) for each in fields(value) if each.init} | changes))
