"""The console: its pages, and the routes that they call."""

from pathlib import Path

from respstore.server.http.routing import Routes
from respstore.server.http.static import file_route, file_routes

_FOLDER = Path(__file__).parent

routes = Routes([file_route(_FOLDER / "index.html", "/"), *file_routes(_FOLDER, "/console")])
