apiVersion: v2
name: stockade
description: An inventory authority for warehouses, served over gRPC
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [inventory, warehouse, grpc]
