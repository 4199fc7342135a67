"""`respstore run --cluster` and `--sentinel`: a group, and the variables that name it."""

from typing import Any

from respstore.config import ConfigError
from respstore.testing.groups.cluster import Cluster
from respstore.testing.groups.members import Address
from respstore.testing.groups.sentinel_group import SentinelGroup
from respstore.testing.handover import environment_for


def start_group(
    shape: dict[str, list[str]], directives: dict[str, Any]
) -> tuple[Cluster | SentinelGroup, dict[str, str]]:
    """`shape` has the words that followed `--cluster`, `--sentinel` and `--replicas`."""
    if ("cluster" in shape) == ("sentinel" in shape):
        raise ConfigError("give one of --cluster and --sentinel")
    replicas = _count("--replicas", shape.get("replicas", ["1"]))
    try:
        if "cluster" in shape:
            cluster = Cluster(
                _count("--cluster", shape["cluster"] or ["3"]), replicas, **directives
            )
            return cluster, environment_for(cluster.nodes[0]) | {
                "REDIS_CLUSTER_NODES": _listed(cluster.addresses),
                "REDIS_SENTINELS": _listed(cluster.sentinels),
            }
        name = " ".join(shape["sentinel"]) or "mymaster"
        group = SentinelGroup(replicas, name=name, **directives)
    except ValueError as error:
        raise ConfigError(str(error)) from None
    return group, environment_for(group.primary) | {
        "REDIS_SENTINELS": _listed(group.sentinels),
        "REDIS_SENTINEL_NAME": group.name,
    }


def _count(option: str, words: list[str]) -> int:
    if len(words) != 1 or not words[0].isdecimal():
        raise ConfigError(f"{option} takes a number")
    return int(words[0])


def _listed(addresses: list[Address]) -> str:
    return ",".join(f"{host}:{port}" for host, port in addresses)
