"""Runs both parties of SecretFlow's PSI on loopback, CSV to CSV, and prints what that cost.

Usage: secretflow.py PROTOCOL CURVE RECEIVER.csv SENDER.csv OUTPUT.csv

The figures favour the peer. They leave out starting Python, importing and connecting, and it is
told that the keys are unique and need no aligning. It uses no TLS.
"""

import json
import multiprocessing
import os
import socket
import struct
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from spu import libspu, psi

LOOPBACK = "127.0.0.1"
# Where Linux's `struct tcp_info` has `tcpi_bytes_received`.
BYTES_RECEIVED = struct.Struct("=128xQ")


@dataclass
class Party:
    rank: int
    ports: list[int]
    protocol: str
    curve: str
    source: str
    output: str


@dataclass
class Cost:
    wall: float
    cpu: float
    received: int


def main() -> None:
    protocol, curve, *files = sys.argv[1:]
    # The library refuses a path that has no directory.
    receiver, sender, output = map(os.path.abspath, files)
    ports = free_ports()
    parties = [
        Party(0, ports, protocol, curve, receiver, output),
        Party(1, ports, protocol, curve, sender, f"{output}.unused"),
    ]
    # Leaving the block ends both workers, so one that fails does not leave the other waiting.
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        costs = list(pool.imap_unordered(run, parties))
    total = {
        "wall": max(cost.wall for cost in costs),
        "cpu": sum(cost.cpu for cost in costs),
        "bytes": sum(cost.received for cost in costs),
    }
    print(json.dumps(total))


def run(party: Party) -> Cost:
    # The library logs to the console whatever it is told. Errors still arrive as exceptions.
    with open(os.devnull, "w") as nowhere:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(nowhere.fileno(), stream.fileno())

    network = libspu.link.Desc()
    for rank, port in enumerate(party.ports):
        network.add_party(f"party-{rank}", f"{LOOPBACK}:{port}")
    link = libspu.link.create_brpc(network, party.rank)
    link.barrier()

    wall, cpu = time.perf_counter(), time.process_time()
    psi.psi_execute(configure(party), link)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    link.barrier()
    received = bytes_received()
    link.stop_link()
    return Cost(wall, cpu, received)


def configure(party: Party) -> object:
    return psi.PsiExecuteConfig(
        protocol_conf=psi.PsiProtocolConfig(
            protocol=psi.parse_protocol(f"PROTOCOL_{party.protocol}"),
            receiver_rank=0,
            ecdh_params=psi.EcdhParams(curve=psi.parse_curve_type(f"CURVE_{party.curve}")),
        ),
        input_params=psi.InputParams(path=party.source, selected_keys=["email"], keys_unique=True),
        output_params=psi.OutputParams(path=party.output, disable_alignment=True),
    )


def free_ports() -> list[int]:
    with socket.create_server((LOOPBACK, 0)) as one, socket.create_server((LOOPBACK, 0)) as two:
        return [one.getsockname()[1], two.getsockname()[1]]


def bytes_received() -> int:
    """The payload that this process's own TCP sockets took in. The library has no counter."""
    total = 0
    for descriptor in Path("/proc/self/fd").iterdir():
        if descriptor.is_socket():
            with socket.socket(fileno=os.dup(int(descriptor.name))) as own:
                if own.family == socket.AF_INET:
                    info = own.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, BYTES_RECEIVED.size)
                    total += BYTES_RECEIVED.unpack(info)[0]
    return total


if __name__ == "__main__":
    main()
