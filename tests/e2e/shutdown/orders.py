"""Reserves stock on several replicas, with the recommended retry policy, until its input ends.

Usage: orders.py REPOSITORY ADDRESS,ADDRESS. It prints how many units it was granted, and any call
that fails makes it fail.
"""

import json
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

CALLERS = 8


def main() -> None:
    repository, addresses = Path(sys.argv[1]), sys.argv[2]
    sys.path.append(str(repository / "proto"))
    messages, stubs = grpc.protos_and_services("inventory/v1/inventory_service.proto")
    config = json.loads((repository / "examples/retry-policy.json").read_text())
    config["loadBalancingConfig"] = [{"round_robin": {}}]
    channel = grpc.insecure_channel(
        f"ipv4:{addresses}",
        options=[
            ("grpc.service_config", json.dumps(config)),
            ("grpc.enable_http_proxy", 0),
            # By default this is the list of addresses, which is no valid authority.
            ("grpc.default_authority", "stockade"),
        ],
    )
    inventory = stubs.InventoryServiceStub(channel)
    stop = threading.Event()

    def order() -> int:
        granted = 0
        while not stop.is_set():
            request = messages.AuthorizeReservationRequest(
                request_id=str(uuid.uuid4()),
                owner_id="acme",
                warehouse_id="east",
                lines=[{"sku_id": "X", "quantity": "1"}],
            )
            try:
                inventory.AuthorizeReservation(request, timeout=90)
            except grpc.RpcError as error:
                print(error, file=sys.stderr)
                raise
            granted += 1
        return granted

    with ThreadPoolExecutor(CALLERS) as pool:
        callers = [pool.submit(order) for _ in range(CALLERS)]
        sys.stdin.read()
        stop.set()
        print(sum(caller.result() for caller in callers))


if __name__ == "__main__":
    main()
