"""Remembers the commands whose request or reply was large, for Valkey's COMMANDLOG."""

from typing import Final, final

from respstore.base.releases import Since
from respstore.core.hooks import Service
from respstore.core.instance import Instance
from respstore.core.session import IN_SCRIPT, Session
from respstore.core.spec.command import Command
from respstore.resp.replies import Reply
from respstore.services.monitoring.command_log import CommandLog
from respstore.services.monitoring.wire_sizes import reply_bytes, request_bytes

_COMMANDLOG: Final = Since("valkey-8.1")


@final
class LargeCommands(Service):
    """It is a tap only while the server answers as a Valkey that can show what it has found."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.requests = CommandLog()
        self.replies = CommandLog()

    def configure(self) -> None:
        config = self.instance.config
        highest = max(config.commandlog_request_larger_than, config.commandlog_reply_larger_than)
        self.instance.set_tap(self, highest >= 0 and self.instance.release.has(_COMMANDLOG))

    def finished(self, session: Session, command: Command, args: list[bytes], reply: Reply) -> None:
        # What a script calls crosses no connection.
        if session.context == IN_SCRIPT:
            return
        config = self.instance.config
        if config.commandlog_request_larger_than >= 0:
            size = request_bytes(args)
            if size >= config.commandlog_request_larger_than:
                most_entries = config.commandlog_large_request_max_len
                self.requests.add(session, command, args, size, most_entries)
        if config.commandlog_reply_larger_than >= 0:
            size = reply_bytes(reply, session.resp3)
            if size >= config.commandlog_reply_larger_than:
                most_entries = config.commandlog_large_reply_max_len
                self.replies.add(session, command, args, size, most_entries)
