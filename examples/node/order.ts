// Takes a split order with a backordered line from a cart to two shipments and a return.
//
// Start `stockade dev`, then in this folder: npm ci && node order.ts
// `npm run check` generates the types that are imported below, and checks this file against them.

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { Client, Metadata, credentials, type ServiceError } from "@grpc/grpc-js";
import { loadSync, type MethodDefinition } from "@grpc/proto-loader";

import type { InventoryServiceDefinition } from "./generated/inventory/v1/InventoryService.ts";
import type { WarehouseServiceDefinition } from "./generated/inventory/v1/WarehouseService.ts";

const protos: Record<string, unknown> = loadSync(
  ["inventory/v1/inventory_service.proto", "inventory/v1/warehouse_service.proto"],
  {
    includeDirs: [join(import.meta.dirname, "../../proto")],
    longs: String,
    enums: String,
    defaults: true,
  },
);
const orders = protos["inventory.v1.InventoryService"] as InventoryServiceDefinition;
const floor = protos["inventory.v1.WarehouseService"] as WarehouseServiceDefinition;

const endpoint = process.env.STOCKADE_ENDPOINT ?? "127.0.0.1:50051";
const client = new Client(endpoint.replace("http://", ""), credentials.createInsecure(), {
  "grpc.service_config": readFileSync(join(import.meta.dirname, "../retry-policy.json"), "utf8"),
  // The pause between attempts to connect would otherwise grow to two minutes.
  "grpc.max_reconnect_backoff_ms": 2000,
});

function call<Request, Reply>(
  method: MethodDefinition<Request, never, unknown, Reply>,
  request: NoInfer<Request>,
): Promise<Reply> {
  // grpc-js follows the service config's retry policy, but ignores its waitForReady. Without this
  // option, an outage of a few seconds uses up every attempt.
  const metadata = new Metadata({ waitForReady: true });
  if (process.env.STOCKADE_TOKEN) {
    metadata.set("authorization", `Bearer ${process.env.STOCKADE_TOKEN}`);
  }
  const { promise, resolve, reject } = Promise.withResolvers<Reply>();
  client.makeUnaryRequest(
    method.path,
    method.requestSerialize,
    method.responseDeserialize,
    request,
    metadata,
    // The call waits for a connection, so it needs a deadline.
    { deadline: Date.now() + 30_000 },
    (error, reply) => (error ? reject(error) : resolve(reply!)),
  );
  return promise;
}

const ownerId = "example";
const reservationId = randomUUID();
const [tea, pot, inboundId] = ["TEA", "TEAPOT", "PO"].map((name) => `${name}-${reservationId}`);

/** What every write has. gRPC resends the very message, so a retry has this id and is applied once. */
const write = () => ({ ownerId, requestId: randomUUID() });

async function ship(warehouseId: string): Promise<void> {
  const request = { ...write(), reservationId, warehouseId, all: true };
  const { reservation } = await call(orders.CommitReservation, request);
  console.log(`Shipped from ${warehouseId}: ${reservation!.state}`);
}

const [teas, pots] = [[{ skuId: tea, quantity: "10" }], [{ skuId: pot, quantity: "5" }]];
await call(floor.ReceiveStock, { ...write(), warehouseId: "east", lines: teas });
await call(floor.PutInbound, {
  ...write(),
  warehouseId: "west",
  inboundId,
  expectTime: { seconds: Math.floor(Date.now() / 1000) + 3 * 86_400 },
  lines: pots,
});

// An empty `sourcing` has Stockade choose among all of the owner's warehouses.
const cart = await call(orders.AuthorizeReservation, {
  ...write(),
  reservationId,
  sourcing: {},
  policy: "SHORTAGE_POLICY_BACKORDER",
  ttl: { seconds: 900 },
  lines: [
    { skuId: tea, quantity: "3" },
    { skuId: pot, quantity: "1" },
  ],
});
const { warehouseIds, lines } = cart.reservation!;
const date = new Date(Number(lines[1].expectTime!.seconds) * 1000).toISOString().slice(0, 10);
console.log(`Held in ${warehouseIds.join(" and ")}: ${lines[1].waiting} waiting until ${date}`);

try {
  const lines = [{ skuId: tea, quantity: "8" }];
  await call(orders.AuthorizeReservation, { ...write(), sourcing: {}, lines });
} catch (error) {
  const { metadata, details } = error as ServiceError;
  if (metadata?.get("stockade-error-reason")[0] !== "INSUFFICIENT_STOCK") throw error;
  console.log(`8 more are refused: ${details}`);
}

await call(orders.ConfirmReservation, { ...write(), reservationId });
await ship("east");
// The receipt fills the waiting line, before any new order can take the teapots.
await call(floor.ReceiveStock, { ...write(), warehouseId: "west", inboundId, lines: pots });
await ship("west");

const { outcome } = await call(orders.ReverseCommit, {
  ...write(),
  reservationId,
  lines: [{ lineId: "1", quantity: "1" }],
});
// minVersion makes any replica show the write above.
const { stock } = await call(orders.DisplayStock, {
  ownerId,
  warehouseId: "east",
  skuId: tea,
  minVersion: outcome!.changes[0].version,
});
console.log(`One tea came back: ${stock!.onHand} on hand, ${stock!.available} available`);
client.close();
