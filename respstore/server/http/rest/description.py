"""Serves the OpenAPI description, which is written in openapi.yaml."""

from pathlib import Path
from typing import Final

import yaml
from aiohttp import web

from respstore.base.version import VERSION
from respstore.server.http.answers import JSON, answer, to_json
from respstore.server.http.call import Call
from respstore.server.http.routing import Routes

routes = Routes()


def _load() -> bytes:
    description = yaml.safe_load(Path(__file__).with_name("openapi.yaml").read_bytes())
    description["info"]["version"] = VERSION
    return to_json(description)


# Parsing takes too long to do while clients wait.
_DESCRIPTION: Final = _load()


@routes.on("GET", "/openapi.json")
async def describe(call: Call) -> web.Response:
    return answer(_DESCRIPTION, JSON)
