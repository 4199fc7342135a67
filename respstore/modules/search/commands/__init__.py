"""The search commands, by what they work on."""

from respstore.modules.search.commands import (
    aggregates,
    configuring,
    defining,
    describing,
    documents,
    hybrid,
    searching,
    spelling,
    suggestions,
)

# `Module` finds the families among this file's names.
AGGREGATES = aggregates.aggregates
CONFIGURING = configuring.family
DEFINING = defining.family
DESCRIBING = describing.family
DOCUMENTS = documents.family
HYBRID = hybrid.hybrids
SEARCHING = searching.family
SPELLING = spelling.spelling
SUGGESTIONS = suggestions.suggestions
