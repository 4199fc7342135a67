"""Moves one store out of a server, or into one, as JSON Lines.

`exporting` and `importing` hold the logic and open no connection: each is a `Conversation`.
`connection` and `command` run them over a socket for the command line.
"""
