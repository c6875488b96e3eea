def product(*iterables, repeat=1):
    result = [()]
    for items in [list(each) for each in iterables] * repeat:
        result = [start + (item,) for start in result for item in items]
    return iter(result)

def accumulate(iterable, func=lambda a, b: a + b, initial=None):
    result = [] if initial is None else [initial]
    for item in iterable: result.append(func(result[-1], item) if result else item)
    return iter(result)

def chain(*iterables): return (item for each in iterables for item in each)
chain.from_iterable = lambda iterables: chain(*iterables)

def combinations(iterable, r):
    items = list(iterable)
    if r == 0: return iter([()])
    return ((item, *rest) for i, item in enumerate(items) for rest in combinations(items[i + 1:], r - 1))

def permutations(iterable, r=None):
    items = list(iterable)
    if r == 0 or (r is None and not items): return iter([()])
    return ((item, *rest) for i, item in enumerate(items) for rest in permutations(items[:i] + items[i + 1:], r and r - 1))

def repeat(item, times): return iter([item] * times)
def islice(iterable, *bounds): return iter(list(iterable)[slice(*bounds)])

def pairwise(iterable):
    items = list(iterable)
    return zip(items, items[1:])

def __getattr__(name): return _unavailable("itertools." + name, "tlc does not provide it")
