"""The process of a workspace's Prefect server. It serves a socket that its parent opened.

It ends when its standard input closes, so it cannot outlive a parent that was killed.
"""

import socket
import sys
import threading

import uvicorn

from tripmix.orchestration.start_up import lasting_objects
from tripmix.workspace import Workspace


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, workspace: Workspace) -> None:
        super().__init__(config)
        self._workspace = workspace

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Two servers must not set the database up at once, even if one's parent was killed."""
        with self._workspace.lock("history"):
            await super().startup(sockets)


def serve(descriptor: int, with_dashboard: bool, workspace: Workspace) -> None:
    with lasting_objects():
        from tripmix.orchestration.prefect_internals import create_server_app

        app = create_server_app(with_dashboard)
    config = uvicorn.Config(app, log_level="warning", lifespan="on", timeout_graceful_shutdown=2)
    server = _Server(config, workspace)

    def exit_with_parent() -> None:
        sys.stdin.read()
        server.should_exit = True

    threading.Thread(target=exit_with_parent, daemon=True).start()
    server.run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    serve(int(sys.argv[1]), sys.argv[2] == "dashboard", Workspace.locate(sys.argv[3]))
