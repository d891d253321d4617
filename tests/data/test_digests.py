"""A large file is hashed once, and again only if it may have changed."""

import hashlib
import os

from runner.core import digests
from runner.core.digests import Digest, start_hashing


def test_an_untouched_file_shares_its_digest_and_a_rewritten_one_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "_LARGE_BYTES", 0)
    (path := tmp_path / "d.csv").write_text("one")
    assert Digest.of(path) is not Digest.of(path), "it may yet change within this tick"

    monkeypatch.setattr(digests, "_TICK_NANOSECONDS", -(10**9))
    start_hashing([first := Digest.of(path)])
    assert Digest.of(path) is first and first.hex() == hashlib.sha256(b"one").hexdigest()

    times = path.stat()
    while path.stat().st_ctime_ns == times.st_ctime_ns:
        path.write_text("two")
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert Digest.of(path).hex() == hashlib.sha256(b"two").hexdigest()
