"""What Redis has from modules. Each folder holds one's values, their RDB form and its commands.

A folder's `__init__.py` only describes it. The rest is imported on first use.
"""

from respstore.modules import array, bloom, json, search, timeseries, vector_set

MODULES = [
    array.MODULE,
    vector_set.MODULE,
    json.MODULE,
    bloom.MODULE,
    search.MODULE,
    timeseries.MODULE,
]
