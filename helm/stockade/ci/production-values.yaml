# CloudNativePG with a standby, Redis, mutual TLS, autoscaling and monitoring.
image:
  repository: registry.example.com/stockade

database:
  urlSecret: {name: stock-db-app, key: uri}
  standbyUrlSecret: {name: stock-db-standby, key: uri}
  caSecret: {name: stock-db-ca, key: ca.crt}

redis:
  urlSecret: {name: stock-cache, key: url}
  passwordSecret: {name: stock-cache, key: password}

tls:
  clientCaSecret: {name: stockade-clients, key: ca.crt}
test:
  clientSecretName: stockade-test-client

settings:
  freshness-window: 1s
  write-lanes: 4

autoscaling:
  enabled: true

networkPolicy:
  enabled: true
  clients:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: orders}
  scrapers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  egress:
    - to:
        - podSelector: {}
      ports: [{port: 5432}, {port: 6379}]

serviceMonitor:
  enabled: true
alerts:
  enabled: true
dashboard:
  enabled: true
