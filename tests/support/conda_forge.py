"""Installs one package of conda-forge, without those that it depends on. It needs no conda.

usage: conda_forge.py FOLDER NAME VERSION
"""

import asyncio
import os
import sys

import rattler


async def install(folder: str, name: str, version: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [f"{name} {version}"], virtual_packages=machine)
    await rattler.install(
        [each for each in records if each.name.normalized == name], folder, show_progress=False
    )


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
    # Now and then one of rattler's threads aborts the interpreter as it shuts down.
    os._exit(0)
