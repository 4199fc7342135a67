"""The option cursor, at the edges that no one command reaches."""

import pytest

from respstore.base.errors import ReplyError
from respstore.commands.arguments.options import OptionCursor


def test_an_option_is_accepted_in_any_case_and_only_with_its_operands():
    options = OptionCursor([b"key", b"Limit", b"5", b"Ab"], 1)
    assert not options.accept(b"LIMIT", 3) and not options.accept(b"LIM")
    assert options.accept(b"LIMIT", 2)
    assert (options.integer(), options.peek(), options.word()) == (5, b"AB", b"Ab")
    options.finish()


def test_a_cursor_may_start_past_the_end():
    options = OptionCursor([], 1)
    assert (options.more(), options.peek(), options.rest()) == (False, b"", [])


@pytest.mark.parametrize("count", [-1, 3, 2**63 - 1])
def test_a_count_that_the_words_do_not_bear_out_is_refused(count):
    options = OptionCursor([b"a", b"b"], error="ERR mine")
    with pytest.raises(ReplyError, match="ERR mine"):
        options.take(count)
    with pytest.raises(ReplyError, match="ERR mine"):
        options.finish()
    assert options.take(2) == [b"a", b"b"]
    with pytest.raises(ReplyError, match="ERR mine"):
        options.word()
