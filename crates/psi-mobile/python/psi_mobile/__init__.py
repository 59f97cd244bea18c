"""Learns which of your items are in a server's set, and shows the server none of them.

    client = psi_mobile.Client(address)
    found = await client.discover(frame["phone"], region="DE")
    frame.iloc[[match.index for match in found.matches]]

A notebook can `await` as it is; a script uses `asyncio.run`.
"""

from ._native import *  # type: ignore[import-not-found, unused-ignore]
