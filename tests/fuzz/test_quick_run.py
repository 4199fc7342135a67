import pytest

from tests.fuzz.agreement import replies_agree
from tests.fuzz.differential import both_servers, check_seed
from tests.fuzz.generator import DATA_COMMANDS, Generator
from tests.support.processes import needs_reference
from tests.support.wire import Error
from tests.table.scene import Case, Scene


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with both_servers(tmp_path_factory.mktemp("fuzz")) as pair:
        yield pair


@needs_reference
@pytest.mark.parametrize("first_seed", range(0, 60, 20))
def test_random_requests_give_what_redis_gives(servers, first_seed):
    for seed in range(first_seed, first_seed + 20):
        difference = check_seed(servers, seed)
        assert difference is None, f"seed {seed}:\n{difference}"


def test_a_seed_always_gives_the_same_requests():
    assert Generator(1).sequence(99) == Generator(1).sequence(99) != Generator(2).sequence(99)


def test_each_command_gets_past_its_argument_checks():
    generator = Generator(0)
    for command in DATA_COMMANDS:
        client = Scene.of(Case(0, (command.top_name.encode(),))).client
        replies = (client(generator.request(command)) for _ in range(200))
        assert not all(isinstance(reply, Error) for reply in replies), command.name


@pytest.mark.parametrize(
    ("name", "expected", "actual", "agree"),
    [
        (b"SMEMBERS", b"*2\r\n:1\r\n:2\r\n", b"*2\r\n:2\r\n:1\r\n", True),
        (b"SMEMBERS", b"*2\r\n:1\r\n:2\r\n", b"~2\r\n:1\r\n:2\r\n", False),
        (b"LRANGE", b"*2\r\n:1\r\n:2\r\n", b"*2\r\n:2\r\n:1\r\n", False),
        (b"HGETALL", b"%1\r\n:1\r\n:2\r\n", b"%1\r\n:2\r\n:1\r\n", False),
        (b"PTTL", b":90000\r\n", b":89990\r\n", True),
        (b"PTTL", b":-1\r\n", b":-2\r\n", False),
        (b"SPOP", b"$1\r\na\r\n", b"$1\r\nb\r\n", True),
        (b"SPOP", b"$1\r\na\r\n", b"$-1\r\n", False),
    ],
)
def test_only_what_redis_leaves_open_is_forgiven(name, expected, actual, agree):
    assert replies_agree([name], expected, actual) == agree
