"""Reduces words to their stems, with the Snowball library."""

from collections.abc import Callable
from typing import Final

from respstore.modules.search.text.marks import STEM_MARK

DEFAULT_LANGUAGE: Final = "english"
CHINESE: Final = "chinese"
# In the order of their numbers in RediSearch's records in RDB.
LANGUAGES: Final = tuple(
    "english arabic basque catalan chinese danish dutch finnish french german greek hindi "
    "hungarian italian indonesian irish lithuanian nepali norwegian portuguese romanian russian "
    "spanish swedish tamil turkish armenian serbian yiddish".split()
)
# Snowball 3 gave the name "dutch" to another algorithm than the one that Redis has. In Chinese
# text, Redis stems the words that are written in Latin letters as English.
_ALGORITHMS: Final = {"dutch": "dutch_porter", CHINESE: DEFAULT_LANGUAGE}
_stemmers: Final[dict[str, Callable[[str], str]]] = {}


def find_language(name: bytes) -> str | None:
    language = name.lower().decode("latin-1")
    return language if language in LANGUAGES else None


def stem(word: bytes, language: str) -> bytes:
    """The stem of a word that is in lower case, which may be the word itself."""
    # A stemmer is taken out while in use, since a test may run several servers, each in a thread.
    stem_word = _stemmers.pop(language, None)
    if stem_word is None:
        from snowballstemmer import stemmer

        made = stemmer(_ALGORITHMS.get(language, language))
        made.maxCacheSize = 0  # Its cache would keep words of any length.
        stem_word = made.stemWord
    try:
        return stem_word(word.decode()).encode()
    except UnicodeDecodeError:
        return word
    finally:
        _stemmers[language] = stem_word


def stem_term(word: bytes, language: str) -> bytes | None:
    """The term that an index keeps beside a word, or None if the word is its own stem."""
    root = stem(word, language)
    return None if root == word else STEM_MARK + root
