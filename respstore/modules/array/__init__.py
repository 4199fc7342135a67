"""Arrays: strings at indexes from 0 to 2**64 - 2, with no cost for the gaps between them.

Redis has them built in. They are a module here so that they are imported on first use.
"""

from respstore.core.spec.module import Module
from respstore.values.codecs import codes

MODULE = Module(
    __name__,
    name="",
    since="8.8",
    prefixes=(b"ar",),
    rdb_codes=(codes.ARRAY,),
    categories=("array",),
)
