"""Installs conda-forge packages, with their dependencies, into a folder: `FOLDER SPEC...`."""

import asyncio
import os
import sys

import rattler


async def install(folder: str, *specs: str) -> None:
    packages = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(packages, folder)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
    # rattler's threads may still be calling into Python, which crashes it if it is shutting down.
    os._exit(0)
