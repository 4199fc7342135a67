"""Writes the text of INFO: a line of `name:value` for each field, whatever the value holds."""

import re
from typing import Final, final

from librt.strings import BytesWriter, write_i16_le

from respstore.base.errors import to_bytes
from respstore.base.numbers import write_int
from respstore.base.process import human_size
from respstore.core.hooks import Service
from respstore.core.instance import Instance

# In a name, these would read as the start of another line, field or number.
_SYNTAX_BYTES: Final = rb"[^!-~]|[,=:%#]"
_LINE_END: Final = 0x0A0D


@final
class Report:
    def __init__(self) -> None:
        self.out = BytesWriter()

    def line(self, name: bytes, value: bytes) -> None:
        """For a value that can hold no line break."""
        out = self.out
        out.write(name)
        out.append(ord(":"))
        out.write(value)
        write_i16_le(out, _LINE_END)

    def number(self, name: bytes, value: int) -> None:
        out = self.out
        out.write(name)
        out.append(ord(":"))
        write_int(out, value)
        write_i16_le(out, _LINE_END)

    def size(self, name: bytes, value: int) -> None:
        self.number(name, value)
        self.out.write(name)
        self.line(b"_human", human_size(value).encode())

    def fields(self, fields: dict[str, object]) -> None:
        for name, value in fields.items():
            if isinstance(value, int):
                self.number(name.encode(), value)
            else:
                self.line(name.encode(), to_bytes(spell(value)))


@final
class _Share:
    """What one service last added to one section."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self.fields: dict[str, object] = {}
        self.text = b""


@final
class ServiceReports(Service):
    """Asks the services for their fields, and formats them again only if they have changed."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self._services: list[Service] = []
        self._shares: dict[str, list[_Share]] = {}

    def add_to(self, report: Report, section: str) -> None:
        services = self.instance.services_with("info")
        if services is not self._services:
            self._services = services
            self._shares = {}
        shares = self._shares.get(section)
        if shares is None:
            shares = [_Share(each) for each in services if section in each.info_sections]
            self._shares[section] = shares
        for share in shares:
            fields = share.service.info(section)
            if fields:
                if fields != share.fields:
                    part = Report()
                    part.fields(fields)
                    share.fields, share.text = fields.copy(), part.out.getvalue()
                report.out.write(share.text)


def spell(value: object) -> str:
    """Bytes are a name, which is percent-encoded."""
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, float):
        return f"{value:.2f}"
    if isinstance(value, dict):
        return ",".join([f"{name}={spell(each)}" for name, each in value.items()])
    if isinstance(value, bytes):
        return re.sub(_SYNTAX_BYTES, lambda match: b"%%%02X" % match[0][0], value).decode()
    return str(value).replace("\r", " ").replace("\n", " ")
