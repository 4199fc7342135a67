"""The JSON commands, by what they work on. `access.py` has what they share."""

from respstore.modules.json.commands import arrays, reads, scalars, writes

# `Module` finds the families among this file's names.
ARRAYS = arrays.family
READS = reads.family
SCALARS = scalars.family
WRITES = writes.family
