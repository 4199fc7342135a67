"""The search commands, by what they work on."""

from respstore.modules.search.commands import (
    aggregates,
    configuring,
    defining,
    describing,
    hybrid,
    spelling,
    suggestions,
)

AGGREGATES = aggregates.aggregates
CONFIGURING = configuring.family
DEFINING = defining.family
DESCRIBING = describing.family
HYBRID = hybrid.hybrids
SPELLING = spelling.spelling
SUGGESTIONS = suggestions.suggestions
