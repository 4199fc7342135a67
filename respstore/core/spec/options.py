"""How many words follow each option, for requests that are walked outside their handler too."""

from typing import Final

SORT_OPERANDS: Final = {b"BY": 1, b"GET": 1, b"STORE": 1, b"LIMIT": 2}
MIGRATE_LOGIN_WORDS: Final = {b"AUTH": 1, b"AUTH2": 2}
