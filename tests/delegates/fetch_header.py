"""Installs conda-forge's onnxruntime-cpp, for its header, into the given folder. It needs no conda."""

import asyncio
import sys

import rattler

NAME = "onnxruntime-cpp"


async def install(folder: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [f"{NAME} ==1.24.2 *cpu"], virtual_packages=machine)
    await rattler.install(
        [each for each in records if each.name.normalized == NAME], folder, show_progress=False
    )


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1]))
