"""Makes a folder hold the given conda-forge packages and what they depend on."""

import argparse
import asyncio
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def fill(folder: Path, packages: list[str]) -> None:
    # The virtual packages describe this machine, so that the builds suit its C library.
    records = await solve(
        ["conda-forge"], packages, virtual_packages=VirtualPackage.detect()
    )
    await install(records, folder, show_progress=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("packages", nargs="+")
    arguments = parser.parse_args()
    asyncio.run(fill(arguments.folder, arguments.packages))
