"""Takes a split order with a backordered line from a cart to two shipments and a return.

It needs only stock grpcio and the proto files.
Start `stockade dev`, then: pip install grpcio grpcio-tools && python examples/reserve.py
"""

import os
import sys
import time
import uuid
from pathlib import Path
from typing import Any

import grpc

HERE = Path(__file__).resolve().parent
OWNER = "example"


def load(name: str) -> tuple[Any, Any]:
    """Compiles one proto file into its messages and its stubs."""
    return grpc.protos_and_services(f"inventory/v1/{name}.proto")


def main() -> None:
    sys.path.append(str(HERE.parent / "proto"))
    types, _ = load("types")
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

    def write(method: Any, message: Any, **fields: Any) -> Any:
        # gRPC resends this very message, so a retry has the same id and is applied once.
        request = message(request_id=str(uuid.uuid4()), owner_id=OWNER, **fields)
        return method(request, **options)

    def receive(**fields: Any) -> None:
        write(floor.ReceiveStock, warehouse.ReceiveStockRequest, **fields)

    def reserve(**fields: Any) -> Any:
        # An empty `sourcing` has Stockade choose among all of the owner's warehouses.
        message = inventory.AuthorizeReservationRequest
        return write(orders.AuthorizeReservation, message, sourcing={}, **fields)

    def ship(warehouse_id: str) -> None:
        shipment = write(
            orders.CommitReservation,
            inventory.CommitReservationRequest,
            reservation_id=order,
            warehouse_id=warehouse_id,
            all=True,
        )
        state = types.ReservationState.Name(shipment.reservation.state)
        print(f"Shipped from {warehouse_id}: {state}")

    order = uuid.uuid4().hex[:8]
    tea, pot, purchase_order = f"TEA-{order}", f"TEAPOT-{order}", f"PO-{order}"
    pots = [{"sku_id": pot, "quantity": "5"}]
    receive(warehouse_id="east", lines=[{"sku_id": tea, "quantity": "10"}])
    write(
        floor.PutInbound,
        warehouse.PutInboundRequest,
        warehouse_id="west",
        inbound_id=purchase_order,
        expect_time={"seconds": int(time.time()) + 3 * 86400},
        lines=pots,
    )

    cart = reserve(
        reservation_id=order,
        policy="SHORTAGE_POLICY_BACKORDER",
        ttl={"seconds": 900},
        lines=[{"sku_id": tea, "quantity": "3"}, {"sku_id": pot, "quantity": "1"}],
    ).reservation
    waiting, date = cart.lines[1].waiting, cart.lines[1].expect_time.ToDatetime().date()
    print(f"Held in {' and '.join(cart.warehouse_ids)}: {waiting} waiting until {date}")

    try:
        reserve(lines=[{"sku_id": tea, "quantity": "8"}])
    except grpc.RpcError as error:
        trailers: Any = error.trailing_metadata()
        if dict(trailers).get("stockade-error-reason") != "INSUFFICIENT_STOCK":
            raise
        print(f"8 more are refused: {error.details()}")

    payment = inventory.ConfirmReservationRequest
    write(orders.ConfirmReservation, payment, reservation_id=order)
    ship("east")
    # The receipt fills the waiting line, before any new order can take the teapots.
    receive(warehouse_id="west", inbound_id=purchase_order, lines=pots)
    ship("west")

    change = write(
        orders.ReverseCommit,
        inventory.ReverseCommitRequest,
        reservation_id=order,
        lines=[{"line_id": "1", "quantity": "1"}],
    ).outcome.changes[0]
    # min_version makes any replica show the write above.
    query = inventory.DisplayStockRequest(
        owner_id=OWNER, warehouse_id="east", sku_id=tea, min_version=change.version
    )
    stock = orders.DisplayStock(query, **options).stock
    print(f"One tea came back: {stock.on_hand} on hand, {stock.available} available")


if __name__ == "__main__":
    main()
