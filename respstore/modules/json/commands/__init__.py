"""The JSON commands, by what they work on. `access.py` has what they share."""

from respstore.modules.json.commands import arrays, reads, scalars, writes

ARRAYS = arrays.family
READS = reads.family
SCALARS = scalars.family
WRITES = writes.family
