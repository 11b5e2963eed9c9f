# The chart makes no credentials. Each `…Secret` names a key of a Secret that exists already, in the
# release's namespace; where an empty name is allowed, it turns that feature off.

image:
  # The image that you built from the Dockerfile and pushed.
  repository: stockade
  # The chart's appVersion by default.
  tag: ""
  # sha256:…; replaces the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

fullnameOverride: ""

# Ignored with autoscaling.
replicaCount: 2

database:
  # The primary, as postgres://USER:PASSWORD@HOST/DATABASE.
  urlSecret: {name: stockade-database, key: uri}
  # A streaming standby, to take display loads off the primary.
  standbyUrlSecret: {name: "", key: uri}
  # The authority that signed the servers' certificates; with an empty name, the system's are
  # trusted. A renewed one is used for new connections, without a restart.
  caSecret: {name: "", key: ca.crt}
  # The sslmode of a URL that has none, such as disable where a mesh encrypts the traffic. By default
  # the certificate and the host name are verified.
  sslMode: ""

redis:
  # Without Redis, each replica caches in its own memory alone.
  urlSecret: {name: "", key: url}
  # If the password is not in the URL.
  passwordSecret: {name: "", key: password}
  # single, sentinel or cluster.
  mode: single
  sentinelMaster: mymaster

auth:
  # The file that `stockade token` writes. Changes take effect without a restart.
  tokensSecret: {name: stockade-tokens, key: tokens.yaml}

tls:
  # Holds tls.crt and tls.key. Renewals take effect without a restart.
  secretName: stockade-tls
  # With this authority, clients must present a certificate too.
  clientCaSecret: {name: "", key: ca.crt}
  # A mesh or proxy encrypts the traffic, so serve plain text and ignore secretName.
  providedByMesh: false

# Any other flag of `stockade serve`, without its dashes: {freshness-window: 5s, write-lanes: 4}.
settings: {}

tracing:
  # An OTLP collector, such as http://otel-collector.monitoring:4317.
  endpoint: ""
  # grpc or http/protobuf.
  protocol: grpc
  # The authority that signed an https collector's certificate; with an empty name, the system's.
  caSecret: {name: "", key: ca.crt}
  # The share of calls to trace, among those whose caller has not decided.
  sampleRatio: 0.01

# For an IPv6 cluster, "[::]".
listenAddress: 0.0.0.0
ports:
  grpc: 50051
  # /metrics, /livez and /readyz.
  http: 9464

service:
  type: ClusterIP
  port: 50051
  annotations: {}

shutdown:
  # How long a stopping pod keeps taking calls, while its address leaves the Services.
  delaySeconds: 5
  # How long calls in flight then have to finish.
  timeoutSeconds: 15

resources:
  requests: {cpu: 500m, memory: 512Mi}
  limits: {memory: 1Gi}

migration:
  # Run `stockade migrate` before each install and upgrade.
  enabled: true
  deadlineSeconds: 600
  # A mesh sidecar that never exits would keep the Job from completing; opt out of it here.
  podLabels: {}
  podAnnotations: {}

# What `helm test` calls the service with.
test:
  # A token with the reader role.
  tokenSecret: {name: stockade-test-token, key: token}
  # The authority that signed tls.crt; with an empty name, the system's are trusted.
  caSecret: {name: stockade-tls, key: ca.crt}
  # Holds a client's tls.crt and tls.key; needed with tls.clientCaSecret.
  clientSecretName: ""

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Replicas are spread evenly over each of these node labels.
topologySpread:
  keys: [topology.kubernetes.io/zone, kubernetes.io/hostname]
  whenUnsatisfiable: ScheduleAnyway

autoscaling:
  enabled: false
  minReplicas: 2
  # Each replica holds database connections: see the connection budget in docs/deployment.md.
  maxReplicas: 4
  targetCPUUtilization: 70

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may call the service, and that may read its metrics.
  clients: []
  scrapers: []
  # NetworkPolicy egress rules, to which DNS is added. With none, egress stays open.
  egress: []

# These two need the Prometheus Operator; `labels` are for its selectors.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
  # Where your operators can read docs/operations.md. Each alert links to a section of it.
  runbookUrl: docs/operations.md

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

# An existing account. Stockade does not use the Kubernetes API, and gets no token for it.
serviceAccountName: ""
priorityClassName: ""
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

# For the replicas and the migration.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
