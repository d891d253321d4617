"""The SHA-256 of data files. A large one is hashed once, and beside other work."""

import hashlib
import os
import stat
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

# A smaller file is hashed in about the time that looking up its hash takes.
_LARGE_BYTES = 1 << 24
# The coarsest tick of a file system's clock.
_TICK_NANOSECONDS = 2 * 10**9
# Large steps, since each must wait its turn for the interpreter's lock.
_STEP_BYTES = 1 << 22

# Size, times of the last write and the last change, inode and device.
Stamp = tuple[int, int, int, int, int]


def stamp_of(path: Path) -> Stamp | None:
    """Give what the file system records of a regular file, or None if there is no such file."""
    try:
        about = path.stat()
    except OSError, ValueError:
        return None
    if not stat.S_ISREG(about.st_mode):
        return None
    return about.st_size, about.st_mtime_ns, about.st_ctime_ns, about.st_ino, about.st_dev


def stands_for_content(stamp: Stamp | None) -> bool:
    """As git does, trust a large file whose time of change, which can't be set, has held."""
    if stamp is None or sys.platform == "win32":
        return False
    size, _, changed, _, _ = stamp
    return size > _LARGE_BYTES and time.time_ns() - changed > _TICK_NANOSECONDS


class Digest:
    """A file's SHA-256, which is computed by whichever thread first asks for it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock, self._hex = threading.Lock(), ""

    @staticmethod
    def of(path: Path) -> Digest:
        """Give the digest of a file, which others share while the file stays untouched."""
        if stands_for_content(stamp := stamp_of(path)):
            return _shared(os.path.realpath(path), stamp)
        return Digest(path)

    def hex(self) -> str:
        """Give the hash in hexadecimal, or raise `OSError` if the file can't be read."""
        with self._lock:
            if not self._hex:
                digest = hashlib.sha256()
                with self.path.open("rb") as file:
                    while chunk := file.read(_STEP_BYTES):
                        digest.update(chunk)
                self._hex = digest.hexdigest()
            return self._hex


@lru_cache(maxsize=1024)
def _shared(path: str, _stamp: Stamp) -> Digest:
    return Digest(Path(path))


def start_hashing(digests: Iterable[Digest]) -> None:
    """Compute these digests in another thread, if their files are large enough to repay one."""
    waiting = list(digests)

    def hash_each() -> None:
        for digest in waiting:
            # Whoever asks for the hash meets the error anew.
            with suppress(OSError):
                digest.hex()

    if sum(stamp[0] for each in waiting if (stamp := stamp_of(each.path))) > _LARGE_BYTES:
        threading.Thread(target=hash_each, daemon=True).start()
