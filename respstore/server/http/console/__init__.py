"""The console: its pages, and the routes that they call.

The pages, in `web/`, decide which commands to send. The routes only carry them to the user's
session, so the console has no rule of its own about who may do what.
"""

from pathlib import Path

from respstore.server.http.console import commands, files, listings, typed
from respstore.server.http.routing import Routes
from respstore.server.http.static import file_route, file_routes

_WEB = Path(__file__).parent / "web"

routes = Routes(
    [
        file_route(_WEB / "index.html", "/"),
        *file_routes(_WEB, "/console"),
        *commands.routes,
        *files.routes,
        *listings.routes,
        *typed.routes,
    ]
)
