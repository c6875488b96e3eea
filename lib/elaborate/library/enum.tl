class auto: pass

class Enum:
    def __init_subclass__(cls):
        members, last = {}, 0
        for name, value in cls.__dict__.items():
            if name[0] == "_" or callable(value) or isinstance(value, property): continue
            if isinstance(value, auto): value = name.lower() if str in cls.__builtin_bases__ else last + 1
            if isinstance(value, int): last = value
            same = [each for each in members.values() if each.value == value]
            member = same[0] if same else _instance(cls, value) if cls.__builtin_bases__ else _instance(cls)
            if not same: member.name, member.value = name, value
            members[name] = member
            setattr(cls, name, member)
        cls.__members__ = members

    @classmethod
    def __class_call__(cls, value):
        for member in cls:
            if member is value or member.value == value: return member
        raise ValueError(f"{value!r} is not a valid {cls.__name__}")

    def __class_iter__(cls): return [member for name, member in cls.__members__.items() if member.name == name]
    def __class_getitem__(cls, name): return cls.__members__[name]
    def __repr__(self): return f"{type(self).__name__}.{self.name}"

class IntEnum(int, Enum):
    def __str__(self): return str(self.value)

class StrEnum(str, Enum):
    def __str__(self): return self.value

IntFlag = IntEnum
def unique(cls): return cls
