"""Seeded values that JSON and MessagePack can both hold."""


def random_value(chance, depth=0):
    kind = chance.randrange(7 if depth < 3 else 5)
    if kind == 5:
        return [random_value(chance, depth + 1) for _ in range(chance.choice([1, 2, 17]))]
    if kind == 6:
        return {f"k{n}\n": random_value(chance, depth + 1) for n in range(chance.choice([1, 17]))}
    return [
        "".join(chance.choices('ab"\\/\n\0\x7fé😀', k=chance.choice([0, 3, 40, 300]))),
        chance.choice([1, -1]) * 2 ** chance.randrange(44) + chance.randrange(-1, 2),
        float(f"{chance.uniform(1, 9):.9f}e{chance.randrange(-300, 0)}"),
        chance.randrange(1000) + 0.5,
        chance.random() < 0.5,
    ][kind]
