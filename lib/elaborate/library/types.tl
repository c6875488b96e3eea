class SimpleNamespace:
    def __init__(self, **fields):
        for name in fields: setattr(self, name, fields[name])

def __getattr__(name): return _inert(name)
