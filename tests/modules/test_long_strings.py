"""The patterns that step over quoted text need no memory for its length."""

import itertools
import re
import tracemalloc

import pytest

from respstore.modules.json.text import printed
from respstore.modules.search.query.lexer import QUOTED, Lexer


@pytest.mark.parametrize(
    "work",
    [
        lambda size: printed(["e+" + '"' * (size // 2)]),
        lambda size: Lexer(b'"' + b"a" * size, 2).tokens(),
    ],
)
def test_memory_stays_near_the_size_of_the_text(work):
    size = 200_000
    tracemalloc.start()
    work(size)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 10 * size


def test_a_quoted_query_ends_at_its_first_bare_quote_or_else_at_its_last():
    plain = re.compile(rb'"((?:\\"|[^"])+)"')
    for letters in itertools.product([b'"', b"\\", b"a", b"\n"], repeat=6):
        text = b'"' + b"".join(letters)
        first, expected = Lexer(text, 2).tokens()[0], plain.match(text)
        assert (first.text if first.kind == QUOTED else None) == (expected and expected[1])
