"""The description matches the routes, and schemathesis finds no answer that departs from it."""

import os
import subprocess
import sys

import pytest

from respstore.server.http.site import ROUTES

# These two take a refusal of anything that the schema allows for a fault, as of a blank key or a
# made-up page token, or the acceptance of anything else, as of a valueType in lower case.
LEFT_OUT = "positive_data_acceptance,negative_data_rejection"
OTHER_SPELLINGS = ("/api/v1/stores", "/accounts/oauth2/token", "/accounts/api/login")


def test_every_route_is_described(http):
    paths = http.get("/openapi.json").json()["paths"]
    described = {(method.upper(), path) for path in paths for method in paths[path]}
    served = {
        (route.method, route.pattern)
        for route in ROUTES
        if route.pattern != "/"
        and not route.pattern.startswith(("/console", "/openapi.json", *OTHER_SPELLINGS))
    }
    assert {each for each in described if each[0] != "PARAMETERS"} == served


@pytest.mark.slow
def test_schemathesis(serve, tmp_path):
    """For a longer run: SCHEMATHESIS="--phases=examples,coverage,fuzzing,stateful -n 200"."""
    server, _ = serve(requirepass="secret", store=["Tokens"])
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{server.console_url}/openapi.json",
    ]
    command += ["--auth=default:secret", "--checks=all", f"--exclude-checks={LEFT_OUT}", "--seed=1"]
    command += ["--generation-database=none", "--suppress-health-check=all"]
    command += os.environ.get("SCHEMATHESIS", "--phases=examples,fuzzing -n 5").split()
    environment = os.environ | {"NO_PROXY": "*", "no_proxy": "*"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
