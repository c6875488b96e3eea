def _rebuilt(value, each):
    if isinstance(value, dict): return {key: each(item) for key, item in value.items()}
    if type(value) in (list, tuple, set): return type(value)([each(item) for item in value])
    if not hasattr(type(value), "__mro__") or hasattr(type(value), "__members__"): return value
    result = _instance(type(value))
    for name, item in vars(value).items(): setattr(result, name, each(item))
    return result

def copy(value): return _rebuilt(value, lambda item: item)
def deepcopy(value): return _rebuilt(value, deepcopy)
