"""What `http-port` serves: the REST API, metrics and the console. It needs the `http` extra.

A request passes through `connection.py` (the socket and its limits), `site.py` (where it comes from
and who sent it), and the function that `routing.py` finds for it. That function is given a `Call`,
on which it runs ordinary commands, so every rule for Redis clients holds for it too.
"""
