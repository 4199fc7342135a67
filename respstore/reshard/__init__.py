"""Moves slots between the shards of a cluster, as a client of their primaries.

The logic yields requests and is sent the replies (`errands.py`), so that the command line, the test
kit and the simulation each carry it in their own way.
"""
