# The least there can be: one replica and no Redis, in a mesh that encrypts the traffic.
replicaCount: 1
database:
  sslMode: disable
tls:
  providedByMesh: true
migration:
  podLabels: {sidecar.istio.io/inject: "false"}
