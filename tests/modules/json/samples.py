"""Random documents, and random paths that each come with a plain model of what they match."""

import operator

NAMES = ["a", "b", "é", "q\"'\\"]
SCALARS = [0, 1, 2, -1.5, 2.0, 1e300, "a", "b", "", True, False, None]
_OPERATORS = {"==": operator.eq, "<": operator.lt, ">=": operator.ge}


def random_node(random, depth):
    kind = random.randrange(5) if depth else 0
    if kind == 0:
        return random.choice(SCALARS)
    children = [random_node(random, depth - 1) for _ in range(random.randrange(5))]
    return children if kind < 3 else dict(zip(random.sample(NAMES, 4), children, strict=False))


def random_path(random):
    """Its text, and a function from a root to the nodes that it matches."""
    steps = [_random_step(random) for _ in range(random.randint(1, 3))]

    def model(root):
        nodes = [root]
        for _, step in steps:
            nodes = [found for node in nodes for found in step(node)]
        return nodes

    return "$" + "".join(text for text, _ in steps), model


def _children(node):
    return list(node.values()) if isinstance(node, dict) else _elements(node)


def _elements(node):
    return node if isinstance(node, list) else []


def _members(node, names):
    return [node[name] for name in names if isinstance(node, dict) and name in node]


def _all_within(node):
    return [node] + [each for child in _children(node) for each in _all_within(child)]


def _random_step(random):
    text, step = _random_selector(random)
    if random.random() < 0.25:
        return f"..{text.removeprefix('.')}", lambda n: [x for m in _all_within(n) for x in step(m)]
    return text, step


def _random_selector(random):
    names = random.choices(NAMES, k=random.randint(1, 2))
    indexes = random.choices(range(-4, 4), k=random.randint(1, 2))
    span = [random.choice([None, -2, 0, 1, 3]) for _ in "se"] + [random.choice([None, 2])]
    quoted = ['"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"' for name in names]
    (first, p), (second, q), (third, r) = (_random_comparison(random) for _ in range(3))

    def at_indexes(node):
        size = len(_elements(node))
        return [node[max(index, -size)] for index in indexes if size and index < size]

    def where(holds):
        return lambda node: list(filter(holds, _children(node)))

    return random.choice(
        [
            (".a", lambda node: _members(node, "a")),
            (".['é']", lambda node: _members(node, "é")),
            (".*", _children),
            (f"[{','.join(quoted)}]", lambda node: _members(node, names)),
            (str(indexes), at_indexes),
            (
                f"[{':'.join('' if each is None else str(each) for each in span)}]",
                lambda node: _elements(node)[slice(*span)],
            ),
            (f"[?({first})]", where(p)),
            (f"[?{first} || {second} && {third}]", where(lambda n: p(n) or (q(n) and r(n)))),
            (f"[?(({first}||{second})&&{third})]", where(lambda n: (p(n) or q(n)) and r(n))),
        ]
    )


def _random_comparison(random):
    text, term = random.choice([("@", lambda n: [n]), ("@.a", lambda n: _members(n, "a"))])
    sign, number = random.choice([*_OPERATORS, "!=", ""]), random.choice([1, 2, -1.5])
    if not sign:
        return text, term

    def holds(node):
        numbers = [each for each in term(node) if type(each) in (int, float)]
        if sign == "!=":
            return number not in numbers
        return any(_OPERATORS[sign](each, number) for each in numbers)

    return f"{text}{sign}{number}", holds
