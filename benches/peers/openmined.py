"""Prints OpenMined PSI's CPU seconds for setup and for a query, both on a file's lines."""

import json
import sys
import time
from pathlib import Path

import private_set_intersection.python as psi


def main() -> None:
    items = Path(sys.argv[1]).read_text().splitlines()
    server = psi.server.CreateWithNewKey(True)
    client = psi.client.CreateWithNewKey(True)

    start = time.process_time()
    snapshot = server.CreateSetupMessage(1e-9, len(items), items, psi.DataStructure.GCS)
    ready = time.process_time()
    response = server.ProcessRequest(client.CreateRequest(items))
    found = client.GetIntersection(snapshot, response)
    done = time.process_time()

    if len(found) != len(items):
        sys.exit("OpenMined PSI gave a wrong result")
    print(json.dumps({"setup": ready - start, "online": done - ready}))


if __name__ == "__main__":
    main()
