"""How text becomes the terms that an index holds and a query asks for."""
