# One release serves one Spool namespace. docs/reference/cluster.md says how to make the Secrets.
namespace: default

# The image that you built from deploy/Dockerfile and pushed. There is no published one.
image: ""
imagePullSecrets: []

# Secrets, each made from one directory that deploy/configure wrote.
secrets:
  nats: spool-nats
  runner: spool-runner
  admin: spool-admin

nats:
  # Set this to false to use the servers of another release, or your own, at url.
  enabled: true
  url: ""
  image: nats:2.15.4-alpine
  # As many as deploy/configure was given.
  servers: 3
  storage: 20Gi
  storageClass: ""
  # One server on each node. Turn it off only to try the chart on a single node.
  spread: true
  resources:
    requests: {cpu: 500m, memory: 1Gi}

init:
  # Set this to false to keep the admin's key out of the cluster, and run `spool init` yourself.
  enabled: true
  shards: 4

runner:
  replicas: 2
  pool: default
  # The kinds of session to take. Empty is all.
  roles: []
  slots: 16
  drainSeconds: 120
  # With false, the pod fits the restricted Pod Security Standard, and commands run unconfined in it.
  sandbox: true
  # With true, any client can run commands outside the sandbox, with the runner's keys.
  allowUnconfined: false
  # The runner's own config.yaml. Sessions may have the sandbox and web settings that it has.
  config: {}
  # A Secret whose keys become variables: model keys, and SPOOL_CREDENTIAL_NAME with SPOOL_CREDENTIAL_NAME_HOSTS.
  envSecret: ""
  nodeSelector: {}
  tolerations: []
  resources:
    requests: {cpu: 500m, memory: 1Gi}

serve:
  enabled: true
  # A Secret with SPOOL_TOKEN. Without one, each pod makes a token of its own, in its data directory.
  envSecret: ""
  # Further options of `spool serve`, such as --allow-host=spool-serve.
  args: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}

relay:
  enabled: true
  metadataOnly: false
  resources:
    requests: {cpu: 50m, memory: 128Mi}
