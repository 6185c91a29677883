{{- if .Values.relay.enabled }}
{{- $me := list $ "relay" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "spool.metadata" $me | nindent 2 }}
spec:
  # A second relay would take over from the first.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "spool.selector" $me | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "spool.selector" $me | nindent 8 }}
    spec:
      {{- include "spool.pod" . | nindent 6 }}
      containers:
        - name: relay
          {{- include "spool.container" . | nindent 10 }}
          args: [audit, relay{{ if .Values.relay.metadataOnly }}, --metadata-only{{ end }}]
          securityContext:
            {{- include "spool.unprivileged" . | nindent 12 }}
          resources: {{ toJson .Values.relay.resources }}
          volumeMounts:
            {{- include "spool.mounts" . | nindent 12 }}
      volumes:
        {{- include "spool.volumes" .Values.secrets.runner | nindent 8 }}
{{- end }}
