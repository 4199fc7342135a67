"""The search commands, by what they work on."""

from respstore.modules.search.commands import (
    aggregates,
    configuring,
    defining,
    describing,
    documents,
    hybrid,
    spelling,
    suggestions,
)

AGGREGATES = aggregates.aggregates
CONFIGURING = configuring.family
DEFINING = defining.family
DESCRIBING = describing.family
DOCUMENTS = documents.family
HYBRID = hybrid.hybrids
SPELLING = spelling.spelling
SUGGESTIONS = suggestions.suggestions
