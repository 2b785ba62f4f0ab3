image:
  repository: sigmill  # built from deploy/Dockerfile, and pushed to your registry
  tag: ""  # by default the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2  # without autoscaling

keys:
  # kubectl create secret generic sigmill-keys --from-file=keyring/
  secret: sigmill-keys
  # In place of that, a PersistentVolumeClaim with the key directory, which all pods can mount and
  # lock. `manageKeys` and `rotation` need it, since a Secret cannot be written.
  claim: ""
  # For encrypted keys: a Secret with the member `passphrase`.
  passphraseSecret: ""

tls:
  # A Secret with tls.crt and tls.key, as cert-manager makes them.
  secret: ""
  # A Secret with ca.crt, which clients' certificates are checked against.
  clientCaSecret: ""
  # Without that, true takes the ca.crt of the server's own Secret. All that its issuer signs then counts.
  clientCertificates: false

# Serve without TLS or without callers, as behind a service mesh.
allowInsecure: false

# The configuration's [caller.NAME] and [key.NAME] tables. A change needs no restart.
callers: {}
#  ci:
#    certificates: [spiffe://example.org/ci]
#    tokens: [{sha256: "...", expires: "2030-01-31"}]
#    sign: [release]
#    signatures_per_second: 5000
keyRules: {}
#  release: {context: example.org/release, deterministic: false}

# Its other tables. Set threads to the CPU request: by default they follow the CPU limit, or else the node.
# The budget of memory is three quarters of the memory limit, unless limits.memory_mib is set.
engine:
  threads: 2
limits:
  connection_age_seconds: 300  # after which a client connects anew, and so finds new replicas
audit:
  file: "-"  # standard output
shutdown:
  delay_seconds: 5  # for Kubernetes to take the pod out of its Services
  drain_seconds: 20
kms: false
manageKeys: false

# A CronJob for each of these keys, which stages a version once the key is old enough. The first run
# that comes activateAfter later, or more, activates it.
rotation:
  schedule: "17 3 * * *"
  activateAfter: 1h
  keys: {}
#    release: 90d

# A Secret with a member for each access key's secret. A caller names one as
# access_keys: [{id: ..., secret_file: /etc/sigmill/access-keys/MEMBER}]
accessKeysSecret: ""

gpu:
  enabled: false  # a pod then does not start unless each of its GPUs works
  count: 1
  memory: 8Gi  # in place of the request and the limit below; allow 4Gi more for each further GPU
  resource: nvidia.com/gpu
  runtimeClassName: ""

resources:
  requests: {cpu: "2", memory: 512Mi}
  limits: {memory: 2Gi}

ports:
  grpc: 50051
  http: 9464
  api: null  # such as 8200, for the HTTP API

disruptionBudget:
  enabled: true
  maxUnavailable: 1

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  cpuUtilization: 70  # or null
  # The mean of sigmill_queue_items over the pods, which suits a GPU. It needs a custom metrics adapter.
  queueItems: null

# The dashboard and the metrics name keys and callers. A change of tokens needs no restart.
monitoring:
  tls: false  # with the certificate of tls.secret
  tokens: null  # such as [{sha256: "..."}]

serviceMonitor:
  enabled: false
  interval: 15s
  endpoint: {}  # more of its settings, such as authorization and tlsConfig
  labels: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
