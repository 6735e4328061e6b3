"""Copies libheif, the libraries it needs and their licences out of conda-forge's packages."""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

from rattler import GenericVirtualPackage, PackageName, Version, install, solve
from rattler.package import BuildString

# Only this build of libheif is free of x265, which is GPL. Debian 12's is too old for photos from iOS 18.
LIBHEIF = "libheif ==1.19.7 lgpl*"
LAMBDA_GLIBC = GenericVirtualPackage(PackageName("__glibc"), Version("2.34"), BuildString("0"))
# libheif looks for the others beside itself. libgcc_s is Lambda's own, which the function has loaded already.
LIBRARIES = {"libheif": "libheif.so.1", "libde265": "libde265.so", "aom": "libaom.so.3", "libstdcxx": "libstdc++.so.6"}


async def fetch(layer: Path, work: Path) -> None:
    solution = await solve(
        ["conda-forge"], [LIBHEIF], platforms=["linux-64", "noarch"], virtual_packages=[LAMBDA_GLIBC]
    )
    records = [record for record in solution if record.name.normalized in LIBRARIES]
    await install(records, work / "prefix", cache_dir=work / "packages", show_progress=False)

    for directory in ("lib", "licenses"):
        (layer / directory).mkdir(parents=True, exist_ok=True)
    for record in records:
        package = work / "packages" / f"{record.name.normalized}-{record.version}-{record.build}"
        library = LIBRARIES[record.name.normalized]
        shutil.copy(package / "lib" / library, layer / "lib" / library)
        for licences in (package / "info/licenses", package / "share/licenses"):
            if licences.is_dir():
                shutil.copytree(licences, layer / "licenses" / package.name, dirs_exist_ok=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(fetch(Path(sys.argv[1]), Path(scratch)))
    # rattler's threads may still be calling into Python, which crashes it if it is shutting down.
    os._exit(0)
