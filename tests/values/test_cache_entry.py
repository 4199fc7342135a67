import random

from respstore.values.cache_entry import MOST_ANSWERS, Answer, pack, unpack


def random_answers(chance):
    values = [b"", b"a", b"\x00\xffcache1", pack([Answer(b"v", b"inner", 0, 0)], 99)]
    return [
        Answer(
            chance.choice([b"", b"a/1", b"v" * 255]),
            chance.choice(values),
            place and chance.randrange(1 << 62),
            chance.choice([0, 5]),
        )
        for place in range(chance.randrange(1, 7))
    ]


def fields(answers):
    return [(each.version, each.value, each.deadline_ms, each.stale_ms) for each in answers]


def test_answers_read_back_as_they_were_packed():
    chance = random.Random(1)
    for _ in range(2000):
        answers = random_answers(chance)
        assert fields(unpack(pack(answers, 10_000))) == fields(answers[:MOST_ANSWERS])
        assert fields(unpack(pack(answers, 0))) == fields(answers[:1])


def test_a_damaged_entry_is_read_whole_or_as_one_plain_value():
    chance = random.Random(2)
    for _ in range(5000):
        data = bytearray(pack(random_answers(chance), 10_000))
        place = chance.randrange(len(data) + 1)
        data[place : place + chance.randrange(3)] = chance.randbytes(chance.randrange(3))
        answers = unpack(bytes(data))
        is_plain = fields(answers) == [(b"", data, 0, 0)]
        assert is_plain or sum(each.size() for each in answers) + 8 == len(data)
