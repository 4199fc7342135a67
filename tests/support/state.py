"""A server's data as its clients see it, in a form that two servers can be compared by."""

DATABASES = range(3)
_BLANK_FIELDS = {b"idmp-duration": 100, b"idmp-maxsize": 100} | dict.fromkeys(
    [b"pids-tracked", b"iids-tracked", b"iids-added", b"iids-duplicates", b"nacked-count"], 0
)


def state_of(send, databases=DATABASES):
    """Maps (database, key) to (deadline, type, content). `send` must speak RESP3.

    It leaves the last of `databases` selected.
    """
    state = {}
    for number in databases:
        send("SELECT", number)
        for key in send("KEYS *"):
            kind = send("TYPE", key)
            state[number, key] = (send("PEXPIRETIME", key), kind, _content(send, key, kind))
    return state


def _content(send, key, kind):
    if kind == "string":
        return send("GET", key)
    if kind == "list":
        return send("LRANGE", key, 0, -1)
    if kind == "set":
        return sorted(send("SMEMBERS", key))
    if kind == "zset":
        return send("ZRANGE", key, 0, -1, "WITHSCORES")
    if kind == "hash":
        pairs = sorted(send("HGETALL", key).items())
        fields = [field for field, _ in pairs]
        return pairs, send("HPEXPIRETIME", key, "FIELDS", len(fields), *fields)
    if kind == "array":
        return send("ARSCAN", key, 0, 2**64 - 2), send("ARNEXT", key)
    if kind == "ReJSON-RL":
        return send("JSON.GET", key)
    if kind == "trietype0":
        return send("DUMP", key)
    if kind == "vectorset":
        names = sorted(send("VRANDMEMBER", key, send("VCARD", key)))
        # The last digits of a coordinate depend on the processor that Redis runs on.
        vectors = [[f"{x:.3g}" for x in send("VEMB", key, name)] for name in names]
        return names, vectors, [send("VGETATTR", key, name) or None for name in names]
    return without_internals(send("XINFO", "STREAM", key, "FULL", "COUNT", 0))


def without_internals(info):
    """XINFO STREAM FULL less its radix tree and the times that Redis does not journal.

    Fields that older releases lack are left out too, where they say nothing.
    """
    for field, blank in _BLANK_FIELDS.items():
        for part in info, *info[b"groups"]:
            if part.get(field) == blank:
                del part[field]
    del info[b"radix-tree-keys"], info[b"radix-tree-nodes"]
    for group in info[b"groups"]:
        for consumer in group[b"consumers"]:
            del consumer[b"seen-time"], consumer[b"active-time"]
    return info
