"""Lets each word of a query also stand for its synonyms, its sound and its stem."""

from typing import final

from respstore.base.errors import ReplyError
from respstore.modules.search.indexing.index import Index
from respstore.modules.search.query.nodes import ALL_FIELDS, Affix, AllOf, AnyOf, Node, Tags, Word
from respstore.modules.search.text.chinese import split_characters
from respstore.modules.search.text.marks import STEM_MARK, SYNONYM_MARK
from respstore.modules.search.text.phonetics import phonetic_term
from respstore.modules.search.text.stems import stem
from respstore.modules.search.text.words import lower


@final
class Expander:
    """`name` is DEFAULT, or the one kind of expansion to make. Any other name makes none."""

    def __init__(self, index: Index, language: str, name: bytes) -> None:
        self._synonyms = index.synonyms
        self._language = language
        self._name = name
        self._stemmed_fields = 0
        self._phonetic_fields = 0
        for field in index.definition.fields:
            if field.stems:
                self._stemmed_fields |= field.mask
            if field.phonetic:
                self._phonetic_fields |= field.mask

    def expand(self, node: Node) -> Node:
        if node.verbatim or isinstance(node, Tags):
            return node
        if node.mask != ALL_FIELDS and not node.mask & self._stemmed_fields:
            return node
        if isinstance(node, Word):
            return self._expand_word(node) if node.text else node
        children = node.children
        for place in range(len(children)):
            children[place] = self.expand(children[place])
        return node

    def _expand_word(self, word: Word) -> Node:
        union = AnyOf()
        union.mask = word.mask
        union.children.append(word)
        name = self._name
        is_default = name == b"DEFAULT"
        if is_default or name == b"SYNONYM":
            for group in self._synonyms.get(word.text, []):
                _add(union, SYNONYM_MARK + group, word.mask)
        if self._sounds(word) if is_default else name == b"PHONETIC":
            sound = phonetic_term(word.text)
            if sound is not None:
                _add(union, sound, word.mask)
        if is_default or name == b"SBSTEM":
            mask = word.mask if word.mask == ALL_FIELDS else word.mask & self._stemmed_fields
            root = stem(word.text, self._language)
            _add(union, STEM_MARK + root, mask)
            if root != word.text:
                _add(union, root, mask)
        return union if len(union.children) > 1 else word

    def _sounds(self, word: Word) -> bool:
        is_possible = word.mask & self._phonetic_fields != 0
        if word.phonetic is None:
            return is_possible
        if not is_possible:
            raise ReplyError("field does not support phonetics")
        return word.phonetic


def as_chinese_phrases(node: Node) -> Node:
    """Turn each word or affix that has several Chinese characters into a phrase of them."""
    if isinstance(node, (Word, Affix)):
        pieces = split_characters(node.text)
        if len(pieces) < 2:
            return node
        phrase = AllOf(is_exact=True).holding(*[Word(lower(piece)) for piece, _ in pieces])
        phrase.restrict(node.mask)
        phrase.weight, phrase.verbatim = node.weight, True
        return phrase
    if not isinstance(node, Tags):
        children, node.children = node.children, []
        for child in map(as_chinese_phrases, children):
            is_inner_phrase = isinstance(node, AllOf) and node.is_exact and child.children
            node.children += child.children if is_inner_phrase else [child]
    return node


def _add(union: AnyOf, term: bytes, mask: int) -> None:
    expansion = Word(term, is_expansion=True)
    expansion.mask = mask
    union.children.append(expansion)
