"""The register of erased people as a file, which outlasts the loss or restore of the warehouse.

It has the rows of the table `forgotten`: a salt, and the SHA-256 digest of the salt and an id.
"""

import hashlib
import json
import re
import stat
import uuid
from collections.abc import Collection, Iterable

from tripmix.errors import DamagedFileError
from tripmix.files import copy_owner, write_text
from tripmix.workspace import Workspace

REGISTER_NAME = "erased.json"

type Register = set[tuple[str, str]]


def list_spellings(person_id: str) -> list[str]:
    """Return `person_id` and its other spelling, as `other_spelling` in session.sql does."""
    if match := re.fullmatch(r"([0-9]+)(\.0)?", person_id):
        return [person_id, match[1] if match[2] else f"{person_id}.0"]
    return [person_id]


def find_entries(register: Register, ids: Iterable[str]) -> dict[str, Register]:
    """Return the entries that block each of `ids`. Ids that are not blocked are left out."""
    salts = {salt for salt, _ in register}
    entries = {
        id_: register & {_hash_id(salt, s) for salt in salts for s in list_spellings(id_)}
        for id_ in ids
    }
    return {id_: id_entries for id_, id_entries in entries.items() if id_entries}


def add_ids(register: Register, ids: Collection[str]) -> Register:
    salt = min(register)[0] if register else str(uuid.uuid4())
    return register | {_hash_id(salt, id_) for id_ in ids}


def read_register(workspace: Workspace) -> Register:
    path = workspace.root / REGISTER_NAME
    try:
        digests_by_salt = json.loads(path.read_bytes() or "{}")
        return {(salt, digest) for salt, digests in digests_by_salt.items() for digest in digests}
    except FileNotFoundError:
        return set()
    except ValueError, TypeError, AttributeError:
        raise DamagedFileError(
            f"{path} is damaged. Restore it from a backup, or delete it: it is then written again "
            "from the warehouse's list of erased people."
        ) from None


def write_register(workspace: Workspace, register: Register) -> None:
    """Create the file for those who can write to the warehouse, or replace its content."""
    path = workspace.root / REGISTER_NAME
    if not path.exists():
        template = workspace.warehouse if workspace.warehouse.exists() else workspace.root
        path.touch(0o600)
        if copy_owner(template, path) and template.stat().st_mode & stat.S_IWGRP:
            path.chmod(0o660)
    digests_by_salt: dict[str, list[str]] = {}
    for salt, digest in sorted(register):
        digests_by_salt.setdefault(salt, []).append(digest)
    write_text(path, json.dumps(digests_by_salt, indent=2) + "\n")


def _hash_id(salt: str, person_id: str) -> tuple[str, str]:
    return salt, hashlib.sha256((salt + person_id).encode()).hexdigest()
