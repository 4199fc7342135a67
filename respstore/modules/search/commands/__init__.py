"""The search commands, by what they work on."""

from respstore.modules.search.commands import configuring, defining, describing

CONFIGURING = configuring.family
DEFINING = defining.family
DESCRIBING = describing.family
