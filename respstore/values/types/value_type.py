"""The declaration of a type of value."""

from collections.abc import Callable, Iterator
from typing import Any, final

from respstore.values.codecs.encoding import Reader
from respstore.values.codecs.parts import Part
from respstore.values.types.view import View


@final
class ValueType:
    """All that the rest of the server knows about one type.

    Copying and sizes are needed on every write, so they are methods of the `Value` class itself.

    name            As TYPE answers.
    classes         The classes of its values.
    acl_category    The category of its commands, or "" if they have none of their own.
    rdb_codes       The RDB codes that `read` understands. A module's type has none.
    module_name     The nine letters that stand for a module's type in RDB.
    read            (reader, code or module format version) -> a value, or a Filling if it is large.
                    What it returns keeps the type's invariants, whatever the bytes were.
    rdb_code        value -> the code that it is written under.
    parts           value -> its RDB form (a module's id included) in parts, each quick to take.
    packed_part     value -> all its elements as one part. Only for values that say `is_packed`.
    content         value -> words that are equal just when two values are, for DEBUG DIGEST.
    redis_encoding  (value, config) -> what OBJECT ENCODING would say in Redis, if the value were
                    written afresh. Our own layout has no bearing on it.
    may_be_empty    Whether a key can hold a value with no elements.
    copyable        Whether COPY accepts it. Some of Redis's modules refuse.
    renamed         (partition, value, old key), after RENAME, for a value that other keys refer to.
    view            How the console shows and edits it.
    """

    def __init__(
        self,
        *,
        name: str,
        classes: list[type],
        acl_category: str,
        rdb_codes: tuple[int, ...] = (),
        module_name: str = "",
        read: Callable[[Reader, int], object],
        rdb_code: Callable[[Any], int],
        parts: Callable[[Any], Iterator[Part]],
        packed_part: Callable[[Any], Part] | None = None,
        content: Callable[[Any], list[bytes]],
        redis_encoding: Callable[[Any, Any], str],
        may_be_empty: bool,
        copyable: bool = True,
        renamed: Callable[[Any, Any, bytes], None] | None = None,
        view: View | None = None,
    ) -> None:
        self.name = name
        self.classes = classes
        self.acl_category = acl_category
        self.rdb_codes = rdb_codes
        self.module_name = module_name
        self.read = read
        self.rdb_code = rdb_code
        self.parts = parts
        self.packed_part = packed_part
        self.content = content
        self.redis_encoding = redis_encoding
        self.may_be_empty = may_be_empty
        self.copyable = copyable
        self.renamed = renamed
        self.view = View() if view is None else view
