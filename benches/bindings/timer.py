"""Times discoveries through the Python bindings, for src/sections/interfaces/clients.rs."""

import asyncio
import sys
import time
from pathlib import Path

# The class is generated when the package is built.
from psi_mobile import Client  # type: ignore[attr-defined]


async def main(address: str, *pir_servers: str) -> None:
    clients = {}
    for line in sys.stdin:
        file, cache = line.split()
        contacts = Path(file).read_text().splitlines()
        wall, cpu = time.perf_counter(), time.process_time()
        if cache not in clients:
            clients[cache] = Client(address, cache, list(pir_servers))
        found = await clients[cache].discover(contacts, region="GB")
        print(time.perf_counter() - wall, time.process_time() - cpu, len(found.matches), flush=True)


asyncio.run(main(*sys.argv[1:]))
