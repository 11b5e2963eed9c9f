"""Receives stock, reserves some and displays the rest, with stock grpcio and the proto files.

Start `stockade dev`, then: pip install grpcio grpcio-tools && python examples/reserve.py
"""

import os
import sys
import uuid
from pathlib import Path
from typing import Any

import grpc

HERE = Path(__file__).resolve().parent


def load(name: str) -> tuple[Any, Any]:
    """Compiles one proto file into its messages and its stubs."""
    return grpc.protos_and_services(f"inventory/v1/{name}.proto")


def main() -> None:
    sys.path.append(str(HERE.parent / "proto"))
    inventory, inventory_stubs = load("inventory_service")
    warehouse, warehouse_stubs = load("warehouse_service")

    endpoint = os.environ.get("STOCKADE_ENDPOINT", "127.0.0.1:50051")
    policy = (HERE / "retry-policy.json").read_text()
    channel = grpc.insecure_channel(
        endpoint.removeprefix("http://"), options=[("grpc.service_config", policy)]
    )
    orders = inventory_stubs.InventoryServiceStub(channel)
    floor = warehouse_stubs.WarehouseServiceStub(channel)

    # The policy waits for a connection, so every call needs a deadline.
    options: dict[str, Any] = {"timeout": 30}
    if token := os.environ.get("STOCKADE_TOKEN"):
        options["metadata"] = [("authorization", f"Bearer {token}")]

    place = {"owner_id": "example", "warehouse_id": "main"}
    sku = f"TEA-{uuid.uuid4().hex[:8]}"

    def reserve(quantity: str) -> Any:
        # gRPC resends this very message, so a retry has the same id and is applied once.
        request = inventory.AuthorizeReservationRequest(
            request_id=str(uuid.uuid4()),
            lines=[{"sku_id": sku, "quantity": quantity}],
            ttl={"seconds": 900},
            **place,
        )
        return orders.AuthorizeReservation(request, **options)

    receipt = warehouse.ReceiveStockRequest(
        request_id=str(uuid.uuid4()),
        lines=[{"sku_id": sku, "quantity": "10"}],
        **place,
    )
    floor.ReceiveStock(receipt, **options)
    version = reserve("3").outcome.changes[0].version

    # min_version makes any replica show the write above.
    query = inventory.DisplayStockRequest(sku_id=sku, min_version=version, **place)
    stock = orders.DisplayStock(query, **options).stock
    print(f"{sku}: {stock.on_hand} on hand, {stock.available} available")

    try:
        reserve("8")
    except grpc.RpcError as error:
        if error.code() != grpc.StatusCode.FAILED_PRECONDITION:
            raise
        print(f"8 more are refused: {error.details()}")


if __name__ == "__main__":
    main()
