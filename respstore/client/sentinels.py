"""Gives the connections to Sentinel a timeout, which redis-py before 8 does not.

Every new connection of a store begins by asking a sentinel, so one that is frozen would hang the
store for ever, with the others never asked.
"""

import copy
from typing import Any


def with_timed_sentinels(pool: Any, timeout_s: float) -> tuple[Any, list[Any]]:
    """The pool, or one like it that asks the same sentinels, and the clients made for that.

    The caller's own clients are left as they are.
    """
    sentinels = getattr(getattr(pool, "sentinel_manager", None), "sentinels", [])
    made = {id(each): _timed(each, timeout_s) for each in sentinels if not _has_timeout(each)}
    if not made:
        return pool, []
    manager = copy.copy(pool.sentinel_manager)
    manager.sentinels = [made.get(id(each), each) for each in sentinels]
    timed_pool = type(pool)(
        pool.service_name,
        manager,
        is_master=pool.is_master,
        check_connection=pool.check_connection,
        connection_class=pool.connection_class,
        **pool.connection_kwargs,
    )
    return timed_pool, list(made.values())


def _has_timeout(sentinel: Any) -> bool:
    return bool(sentinel.connection_pool.connection_kwargs.get("socket_timeout"))


def _timed(sentinel: Any, timeout_s: float) -> Any:
    pool = sentinel.connection_pool
    # With no retries, the next sentinel is asked after one timeout.
    settings = pool.connection_kwargs | {"socket_timeout": timeout_s, "retry": None}
    timed_pool = type(pool)(connection_class=pool.connection_class, **settings)
    return type(sentinel).from_pool(timed_pool)
