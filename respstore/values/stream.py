"""Streams: entries in id order, with their consumer groups. No node of a stream is empty."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from respstore.values.base import Value, total_length
from respstore.values.footprint import EMPTY_LIST, NUMBER, OBJECT, container_bytes
from respstore.values.stream_groups import (
    UNKNOWN_ENTRIES_READ,
    ConsumerGroup,
    GroupTotals,
    count_on,
)
from respstore.values.stream_idempotence import Idempotence
from respstore.values.stream_ids import ID_BYTES, MAX_ID, count_below, count_up_to
from respstore.values.stream_nodes import StreamNode, payload_of

NODE_MAX_ENTRIES: Final = 100
NODE_MAX_BYTES: Final = 4096
_NODE_CEILING_BYTES: Final = 1 << 30
_STREAM_BYTES: Final[int] = 2 * OBJECT + 3 * NUMBER + 3 * EMPTY_LIST


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Trim:
    """Removes the oldest entries while there are too many or their ids are too low.

    With `whole_nodes` it stops at the first node that must partly stay, or that would take the
    number removed past `limit` (zero: no limit).
    """

    def __init__(self, max_length: int, min_id: int, whole_nodes: bool, limit: int) -> None:
        self.max_length = max_length
        self.min_id = min_id
        self.whole_nodes = whole_nodes
        self.limit = limit


@final
@mypyc_attr(acyclic=True)
class StreamValue(Value):
    def __init__(self) -> None:
        self.nodes: list[StreamNode] = []
        self._base_ids: list[int] = []
        self.length = 0
        self.last_id = 0
        self.max_deleted_id = 0
        self.entries_added = 0
        self.groups: dict[bytes, ConsumerGroup] = {}
        self._group_totals: GroupTotals | None = None
        # Absent until a client adds an entry idempotently or sets how that is done.
        self.idempotence: Idempotence | None = None
        # Sums over the nodes.
        self._payload_bytes = 0
        self._memory_bytes = 0

    def size(self) -> int:
        return self.length

    def copy(self) -> "StreamValue":
        twin = StreamValue()
        twin.nodes = [node.copy() for node in self.nodes]
        twin._base_ids = self._base_ids.copy()
        twin.length = self.length
        twin.last_id = self.last_id
        twin.max_deleted_id = self.max_deleted_id
        twin.entries_added = self.entries_added
        twin._payload_bytes = self._payload_bytes
        twin._memory_bytes = self._memory_bytes
        twin.groups = {name: group.copy(twin._totals()) for name, group in self.groups.items()}
        if self.idempotence is not None:
            twin.idempotence = self.idempotence.copy()
        return twin

    def payload_bytes(self) -> int:
        return self._payload_bytes + self._pending_bytes(self.length, 0)

    def growth_by_pending(self, more_pending: int) -> int:
        """What this many more pending entries would add to the payload."""
        return self._pending_bytes(self.length, more_pending) - self._pending_bytes(self.length, 0)

    def growth_by_entry(
        self, fields: list[bytes], trim: Trim, node_max_entries: int, node_max_bytes: int
    ) -> int:
        """What `append` and then `trim` would add to the payload, if the new entry stays."""
        length = self.length + 1
        added_bytes = ID_BYTES + total_length(fields)
        dropped_nodes = self._count_dropped_nodes(trim, length)
        if self.last_node_has_room(fields, node_max_entries, node_max_bytes):
            dropped_nodes = min(dropped_nodes, len(self.nodes) - 1)
        for node in self.nodes[:dropped_nodes]:
            length -= len(node.ids)
            added_bytes -= node.payload_bytes
        for position in range(self._count_excess(trim, dropped_nodes, length)):
            length -= 1
            added_bytes -= payload_of(self.nodes[dropped_nodes].entries[position])
        return added_bytes + self._pending_bytes(length, 0) - self._pending_bytes(self.length, 0)

    def growth_by_replacing(
        self, ids: list[int], fields: list[bytes], released_pending: int
    ) -> int:
        """What one new entry would add to the payload, if these entries left as it came."""
        added_bytes = ID_BYTES + total_length(fields)
        for entry_id in ids:
            index, position = self._locate(entry_id)
            added_bytes -= payload_of(self.nodes[index].entries[position])
        pending_bytes = self._pending_bytes(self.length + 1 - len(ids), -released_pending)
        return added_bytes + pending_bytes - self._pending_bytes(self.length, 0)

    def memory_bytes(self) -> int:
        totals = self._group_totals
        size = _STREAM_BYTES + self._memory_bytes + container_bytes(self.groups)
        if totals is not None:
            size += OBJECT + totals.memory_bytes
        return size if self.idempotence is None else size + self.idempotence.memory_bytes

    def containers(self) -> list[object]:
        found: list[object] = [self._base_ids, self.nodes]
        for group in self.groups.values():
            found += group.containers()
        if self.idempotence is not None:
            found.append(self.idempotence.producers)
        return found

    def first_id(self) -> int:
        """The id of the first entry, or zero if there is none."""
        return self.nodes[0].ids[0] if self.nodes else 0

    def top_id(self) -> int:
        """The id of the last entry that still exists, or zero if there is none."""
        return self.nodes[-1].ids[-1] if self.nodes else 0

    def groups_by_name(self) -> list[ConsumerGroup]:
        return [self.groups[name] for name in sorted(self.groups)]

    def add_group(self, name: bytes, last_id: int, entries_read: int) -> ConsumerGroup:
        group = ConsumerGroup(name, last_id, entries_read, self._totals())
        self.groups[name] = group
        return group

    def remove_group(self, name: bytes) -> bool:
        group = self.groups.pop(name, None)
        if group is None:
            return False
        group.leave_totals()
        return True

    def append(
        self,
        entry_id: int,
        fields: list[bytes],
        node_max_entries: int = NODE_MAX_ENTRIES,
        node_max_bytes: int = NODE_MAX_BYTES,
    ) -> bytes:
        """Add an entry whose id is above every other, and return that as text.

        A node limit of zero is no limit.
        """
        if not self.last_node_has_room(fields, node_max_entries, node_max_bytes):
            self._attach(StreamNode(entry_id, fields[::2]))
        self.length += 1
        self.entries_added = count_on(self.entries_added)
        self.last_id = entry_id
        node = self._node_to_change(len(self.nodes) - 1)
        self._count_node(node, -1)
        try:
            return node.append(entry_id, fields)
        finally:
            self._count_node(node, 1)

    def add_node(self, node: StreamNode) -> None:
        """Add a node that has entries, whose ids are above every other."""
        self._attach(node)
        self.length += len(node.ids)
        self.entries_added += len(node.ids)
        self.last_id = node.last_id

    def _attach(self, node: StreamNode) -> None:
        self.nodes.append(node)
        self._base_ids.append(node.base_id)
        self._count_node(node, 1)

    def find(self, entry_id: int) -> bytes | None:
        index, position = self._locate(entry_id)
        return None if position < 0 else self.nodes[index].entries[position]

    def between(self, low: int, high: int, limit: int, ids: list[int] | None = None) -> list[bytes]:
        """The first `limit` entries in a closed range of ids. Their ids are added to `ids`."""
        found: list[bytes] = []
        for index in range(self._node_index(low), len(self.nodes)):
            node = self.nodes[index]
            start = count_below(node.ids, low)
            stop = min(count_up_to(node.ids, high), start + limit - len(found))
            for position in range(start, stop):
                found.append(node.entries[position])
                if ids is not None:
                    ids.append(node.ids[position])
            if stop < len(node.ids):
                break
        return found

    def between_reversed(self, low: int, high: int, limit: int) -> list[bytes]:
        """The last `limit` entries in a closed range of ids, last first."""
        found: list[bytes] = []
        for index in range(count_up_to(self._base_ids, high) - 1, -1, -1):
            node = self.nodes[index]
            stop = count_up_to(node.ids, high)
            start = max(count_below(node.ids, low), stop - limit + len(found))
            for position in range(stop - 1, start - 1, -1):
                found.append(node.entries[position])
            if start > 0:
                break
        return found

    def delete(self, entry_id: int) -> bool:
        if not self.trim_entry(entry_id):
            return False
        self.max_deleted_id = max(self.max_deleted_id, entry_id)
        return True

    def trim_entry(self, entry_id: int) -> bool:
        """Remove one entry as trimming does, which leaves no mark in `max_deleted_id`."""
        index, position = self._locate(entry_id)
        if position < 0:
            return False
        self._remove_from_node(index, position, position + 1)
        return True

    def read_by_all(self) -> int:
        """The highest id that no group has yet to read."""
        lowest = MAX_ID
        for group in self.groups.values():
            lowest = min(lowest, group.last_id)
        return lowest

    def is_pending(self, entry_id: int) -> bool:
        """Whether any group has been given the entry and has not acknowledged it."""
        for group in self.groups.values():
            if entry_id in group.pending:
                return True
        return False

    def ids_to_trim(self, trim: Trim, acknowledged_only: bool, length: int) -> list[int]:
        """The entries that a trim removes when it has to consider each, in a stream of this length.

        With `acknowledged_only`, it spares those that some group has yet to read or acknowledge.
        Like Redis, it looks no further than the first node that it would not want gone whole.
        """
        ids: list[int] = []
        highest = self.read_by_all() if acknowledged_only else MAX_ID
        for node in self.nodes:
            if 0 < trim.limit < len(ids) + len(node.ids):
                break
            is_last = length - len(node.ids) < trim.max_length and node.last_id >= trim.min_id
            for entry_id in node.ids:
                if entry_id > highest or (length <= trim.max_length and entry_id >= trim.min_id):
                    return ids
                if not (acknowledged_only and self.is_pending(entry_id)):
                    ids.append(entry_id)
                    length -= 1
            if is_last:
                break
        return ids

    def trim(self, trim: Trim) -> int:
        """Returns the number of entries removed."""
        length_before = self.length
        dropped_nodes = self._count_dropped_nodes(trim, self.length)
        if dropped_nodes:
            for node in self.nodes[:dropped_nodes]:
                self.length -= len(node.ids)
                self._count_node(node, -1)
            del self.nodes[:dropped_nodes]
            del self._base_ids[:dropped_nodes]
        excess = self._count_excess(trim, 0, self.length)
        if excess:
            self._remove_from_node(0, 0, excess)
        return length_before - self.length

    def advance_group(self, group: ConsumerGroup, entry_id: int) -> None:
        """Record that a group has read its next entry."""
        if self._counts_on_from(group):
            group.entries_read = count_on(group.entries_read)
        elif self.entries_added:
            group.entries_read = self._entries_added_up_to(entry_id)
        group.last_id = entry_id

    def lag(self, group: ConsumerGroup) -> int | None:
        """How many entries a group has yet to read, or None where deletions hide that."""
        if not self.entries_added or not self.length:
            return 0
        if group.last_id < self.first_id() and self.max_deleted_id < self.first_id():
            return self.length
        if self._counts_on_from(group):
            return self.entries_added - group.entries_read
        entries_read = self._entries_added_up_to(group.last_id)
        return None if entries_read == UNKNOWN_ENTRIES_READ else self.entries_added - entries_read

    def _pending_bytes(self, length: int, more_pending: int) -> int:
        """Each entry's id pays for one delivery, so one group can always consume a full stream."""
        totals = self._group_totals
        return 0 if totals is None else ID_BYTES * max(totals.pending + more_pending - length, 0)

    def _count_dropped_nodes(self, trim: Trim, length: int) -> int:
        """How many of the first nodes a trim removes whole, from a stream of this length."""
        removed = 0
        for index, node in enumerate(self.nodes):
            removed += len(node.ids)
            must_stay = length - removed < trim.max_length and node.last_id >= trim.min_id
            if must_stay or 0 < trim.limit < removed:
                return index
        return len(self.nodes)

    def _count_excess(self, trim: Trim, index: int, length: int) -> int:
        """How many entries a trim then removes from the first node that stays."""
        if trim.whole_nodes or index == len(self.nodes):
            return 0
        ids = self.nodes[index].ids
        if trim.min_id:
            return count_below(ids, trim.min_id)
        return min(max(length - trim.max_length, 0), len(ids))

    def _counts_on_from(self, group: ConsumerGroup) -> bool:
        """Whether the group's counter is known and no entry ahead of it was removed."""
        return (
            group.entries_read != UNKNOWN_ENTRIES_READ
            and group.last_id >= self.first_id()
            and (self.max_deleted_id == 0 or self.max_deleted_id < group.last_id)
        )

    def _entries_added_up_to(self, entry_id: int) -> int:
        if entry_id == self.last_id:
            return self.entries_added
        first_id = self.first_id()
        if entry_id > first_id or self.max_deleted_id >= first_id:
            return UNKNOWN_ENTRIES_READ
        return self.entries_added - self.length + (1 if entry_id == first_id else 0)

    def _node_index(self, entry_id: int) -> int:
        return max(count_up_to(self._base_ids, entry_id) - 1, 0)

    def _locate(self, entry_id: int) -> tuple[int, int]:
        """The index of an entry's node and its position there, which is -1 if it is absent."""
        if not self.nodes:
            return 0, -1
        index = self._node_index(entry_id)
        ids = self.nodes[index].ids
        position = count_below(ids, entry_id)
        return index, position if position < len(ids) and ids[position] == entry_id else -1

    def last_node_has_room(self, fields: list[bytes], max_entries: int, max_bytes: int) -> bool:
        if not self.nodes:
            return False
        node = self.nodes[-1]
        if not node.ids:
            return True
        total_bytes = node.packed_bytes
        for text in fields:
            total_bytes += len(text)
        return total_bytes < (max_bytes or _NODE_CEILING_BYTES) and (
            max_entries == 0 or node.appended < max_entries
        )

    def shared_nodes(self, start: int, stop: int) -> list[StreamNode]:
        """Some of the nodes, which will never change again."""
        nodes = self.nodes[start:stop]
        for node in nodes:
            node.is_shared = True
        return nodes

    def _node_to_change(self, index: int) -> StreamNode:
        node = self.nodes[index]
        if node.is_shared:
            node = self.nodes[index] = node.copy()
        return node

    def _remove_from_node(self, index: int, start: int, stop: int) -> None:
        node = self._node_to_change(index)
        self.length -= stop - start
        self._count_node(node, -1)
        node.remove(start, stop)
        if node.ids:
            self._count_node(node, 1)
        else:
            self.nodes.pop(index)
            self._base_ids.pop(index)

    def _count_node(self, node: StreamNode, sign: int) -> None:
        """Put a node into the stream's sums, or with a sign of -1 take it out."""
        # Compiled, multiplying by a negative number would go by way of Python's long integers.
        self._payload_bytes += node.payload_bytes if sign > 0 else -node.payload_bytes
        self._memory_bytes += node.memory_bytes if sign > 0 else -node.memory_bytes

    def _totals(self) -> GroupTotals:
        if self._group_totals is None:
            self._group_totals = GroupTotals()
        return self._group_totals
