{{- $me := list $ "runner" }}
{{- $runner := .Values.runner }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "spool.metadata" $me | nindent 2 }}
data:
  config.yaml: {{ toYaml $runner.config | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "spool.metadata" $me | nindent 2 }}
spec:
  replicas: {{ $runner.replicas }}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  selector:
    matchLabels:
      {{- include "spool.selector" $me | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "spool.selector" $me | nindent 8 }}
      # A runner reads its configuration once, so a change must replace it.
      annotations: {checksum/config: {{ toYaml $runner.config | sha256sum | quote }}}
    spec:
      {{- include "spool.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $runner.drainSeconds 30 }}
      nodeSelector: {{ toJson $runner.nodeSelector }}
      tolerations: {{ toJson $runner.tolerations }}
      {{- if $runner.sandbox }}
      hostUsers: false
      {{- end }}
      containers:
        - name: runner
          {{- include "spool.container" . | nindent 10 }}
          {{- with $runner.envSecret }}
          envFrom: [{secretRef: {name: {{ quote . }}}}]
          {{- end }}
          args:
            - runner
            - --listen=:7421
            - --pool={{ $runner.pool }}
            - --slots={{ $runner.slots }}
            - --drain-timeout={{ $runner.drainSeconds }}s
            {{- with $runner.roles }}
            - --roles={{ join "," . }}
            {{- end }}
            {{- if not $runner.sandbox }}
            - --no-sandbox
            {{- end }}
            {{- if $runner.allowUnconfined }}
            - --allow-unconfined
            {{- end }}
          ports: [{name: http, containerPort: 7421}]
          {{- include "spool.probes" . | nindent 10 }}
          securityContext:
            {{- include "spool.unprivileged" . | nindent 12 }}
            {{- if $runner.sandbox }}
            # The sandbox makes a user namespace and mounts its own /proc, which the default profiles forbid.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            procMount: Unmasked
            {{- end }}
          resources: {{ toJson $runner.resources }}
          volumeMounts:
            {{- include "spool.mounts" . | nindent 12 }}
            - {name: home, mountPath: /home/spool}
            - {name: config, mountPath: /home/spool/.config/spool, readOnly: true}
      volumes:
        {{- include "spool.volumes" .Values.secrets.runner | nindent 8 }}
        - {name: home, emptyDir: {}}
        - {name: config, configMap: {name: {{ .Release.Name }}-runner}}
