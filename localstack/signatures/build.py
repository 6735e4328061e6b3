"""Builds the test signatures, which know only the EICAR test string, and prints their URL.

The result is an unsigned ClamAV database with the same header as the official ones, so freshclam, the `signatures`
function and clamd treat it like them.
"""

import argparse
import hashlib
import io
import tarfile
import time
from pathlib import Path

NAME = "stowage-test"
HEADER_BYTES = 512
# The oldest engine that may load the database.
FUNCTIONALITY_LEVEL = 90
# In halves, so that no virus scanner takes this file for the test string.
EICAR = "".join([r"X5O!P%@AP[4\PZX54(P^)7CC)7}$EICAR", "-STANDARD-ANTIVIRUS-TEST-FILE!$H+H*"])


def database(built_at: int) -> bytes:
    """The build time is also the version, so every build is a new set."""
    signature = f"Stowage.Test.EICAR:0:*:{EICAR.encode().hex()}\n".encode()
    date = time.strftime("%d %b %Y %H-%M +0000", time.gmtime(built_at))
    header = f"ClamAV-VDB:{date}:{built_at}:1:{FUNCTIONALITY_LEVEL}:X:X:stowage:{built_at}"
    contents = f"{header}\n{NAME}.ndb:{len(signature)}:{hashlib.sha256(signature).hexdigest()}\n".encode()

    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", format=tarfile.USTAR_FORMAT) as tar:
        for name, data in [(f"{NAME}.info", contents), (f"{NAME}.ndb", signature)]:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return header.encode().ljust(HEADER_BYTES) + archive.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--built-at", type=int, default=int(time.time()), help="Unix time (default: now)")
    arguments = parser.parse_args()

    arguments.directory.mkdir(parents=True, exist_ok=True)
    path = arguments.directory.resolve() / f"{NAME}.cud"
    path.write_bytes(database(arguments.built_at))
    print(path.as_uri())


if __name__ == "__main__":
    main()
