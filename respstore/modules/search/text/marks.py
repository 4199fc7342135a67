"""An index keeps derived terms among its words. Each begins with a mark that says its kind."""

from typing import Final

STEM_MARK: Final = b"+"
SOUND_MARK: Final = b"<"
SYNONYM_MARK: Final = b"~"
MARKS: Final = (STEM_MARK, SOUND_MARK, SYNONYM_MARK)
