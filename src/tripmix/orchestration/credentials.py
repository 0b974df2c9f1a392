"""The credentials of a workspace's Prefect server."""

import secrets
from contextlib import suppress

from tripmix.files import copy_owner, write_text
from tripmix.workspace import Workspace


def ensure_auth_string(workspace: Workspace) -> str:
    """Return the stored `user:password`, which is generated if the file is missing or damaged."""
    path = workspace.prefect / "credentials"
    workspace.create_directory(workspace.prefect)
    with workspace.lock("credentials"):
        if not path.exists():
            path.touch(0o600)
            copy_owner(workspace.prefect, path)
        if path.stat().st_mode & 0o077:  # a restored copy may have lost its mode
            with suppress(PermissionError):
                path.chmod(0o600)
        auth_string = path.read_text("utf-8", "replace").strip()
        if not (auth_string and auth_string.isascii() and auth_string.isprintable()):
            auth_string = f"tripmix:{secrets.token_urlsafe(24)}"
            write_text(path, f"{auth_string}\n")
    return auth_string
