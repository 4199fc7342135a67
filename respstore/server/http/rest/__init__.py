"""Object Store v2's REST API, which has three levels: a v2 store holds partitions, which hold keys.

A partition is one of our object stores. `names.py` says which.
"""

from respstore.server.http.rest import accounts, description, keys, partitions, stores

routes = [*accounts.routes, *description.routes, *keys.routes, *partitions.routes, *stores.routes]
