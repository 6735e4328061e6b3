"""Files to send, each followed by a later state of itself."""

import os
import random
import shutil
import sqlite3
import tarfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

MIB = 1 << 20


class Pair(NamedTuple):
    name: str
    old: Path
    new: Path
    # The share of rsync's bytes that Stowage may use.
    target: float | None = None


def write_noise(path: Path, mib: int) -> None:
    """Bytes that do not compress, and that no earlier run has stored."""
    with path.open("wb") as file:
        file.writelines(os.urandom(MIB) for _ in range(mib))


def pairs(scratch: Path, mib: int) -> Iterator[Pair]:
    """Each pair is overwritten by the next."""
    old, new, rng = scratch / "old", scratch / "new", random.Random(1)
    write_noise(old, mib)

    _overwrite(old, new, [mib * MIB // 2], 1)
    yield Pair("1 byte changed", old, new, 0.5)

    with old.open("rb") as source, new.open("wb") as copy:
        copy.write(source.read(5000) + os.urandom(100))
        shutil.copyfileobj(source, copy)
    yield Pair("100 bytes inserted near the start", old, new, 0.5)

    _overwrite(old, new, rng.sample(range(mib * MIB - 4096), 100), 4096)
    yield Pair("100 scattered edits of 4 KiB", old, new, 0.5)

    with shutil.copyfile(old, new).open("ab") as copy:
        copy.write(os.urandom(MIB))
    yield Pair("1 MiB appended", old, new, 1.0)

    _write_databases(old, new, rng, mib * 1000)
    yield Pair("SQLite, 0.1% of rows updated and 0.1% added", old, new)

    _write_archives(old, new, mib // 2)
    yield Pair("tar of Rust crates, 1 in 50 added", old, new)


def _overwrite(old: Path, new: Path, offsets: list[int], length: int) -> None:
    with shutil.copyfile(old, new).open("r+b") as copy:
        for offset in offsets:
            before = os.pread(copy.fileno(), length, offset)
            os.pwrite(copy.fileno(), bytes(byte ^ 0xFF for byte in before), offset)


def _write_databases(old: Path, new: Path, rng: random.Random, rows: int) -> None:
    words = [rng.randbytes(rng.randint(2, 5)).hex() for _ in range(5000)]

    def notes(count: int) -> Iterator[tuple[int, str]]:
        return ((rng.randrange(10_000), " ".join(rng.choices(words, k=50))) for _ in range(count))

    insert = "INSERT INTO notes (author, body) VALUES (?, ?)"
    old.unlink()
    with closing(sqlite3.connect(old)) as database, database:
        database.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, author INTEGER, body TEXT)")
        database.executemany(insert, notes(rows))
        database.execute("CREATE INDEX by_author ON notes (author)")
    with closing(sqlite3.connect(shutil.copyfile(old, new))) as database, database:
        edits = [(body, rng.randrange(rows)) for _, body in notes(rows // 1000)]
        database.executemany("UPDATE notes SET body = ? WHERE id = ?", edits)
        database.executemany(insert, notes(rows // 1000))
        # Keeps a second run from finding this very file stored.
        database.execute(f"PRAGMA user_version = {random.SystemRandom().getrandbits(31)}")


def _write_archives(old: Path, new: Path, count: int) -> None:
    cargo = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    crates = sorted(cargo.glob("registry/src/*/*"), reverse=True)[:count]
    for path, members in [(old, [crate for index, crate in enumerate(crates) if index % 50 != 5]), (new, crates)]:
        with tarfile.open(path, "w", pax_headers={"comment": os.urandom(8).hex()}) as archive:
            for crate in members:
                archive.add(crate, crate.name)
