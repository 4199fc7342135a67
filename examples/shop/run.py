"""Starts the shop's workers and the stand-in for its upstream, on the server at REDIS_URL."""

import argparse
import os
import socket
import threading

import uvicorn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--upstream-port", type=int, default=8001)
    parser.add_argument("--workers", type=int, default=3)
    options = parser.parse_args()
    if "REDIS_URL" not in os.environ:
        parser.error("set REDIS_URL, or put `respstore run --` before this command")

    # Listening first means that no worker can find the upstream absent.
    listener = socket.create_server(("127.0.0.1", options.upstream_port))
    upstream = uvicorn.Server(
        uvicorn.Config("upstream:app", access_log=False, timeout_keep_alive=60)
    )
    threading.Thread(target=upstream.run, args=([listener],), daemon=True).start()

    os.environ["UPSTREAM_URL"] = f"http://127.0.0.1:{options.upstream_port}"
    # Uvicorn replaces a worker that dies.
    uvicorn.run(
        "service:app",
        port=options.port,
        workers=options.workers,
        access_log=False,
        timeout_worker_healthcheck=30,
    )


if __name__ == "__main__":
    main()
