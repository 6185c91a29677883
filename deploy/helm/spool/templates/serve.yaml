{{- if .Values.serve.enabled }}
{{- $me := list $ "serve" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "spool.metadata" $me | nindent 2 }}
spec:
  replicas: 1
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
        - name: serve
          {{- include "spool.container" . | nindent 10 }}
          {{- with .Values.serve.envSecret }}
          envFrom: [{secretRef: {name: {{ quote . }}}}]
          {{- end }}
          args:
            - serve
            - --listen=:7420
            {{- range .Values.serve.args }}
            - {{ quote . }}
            {{- end }}
          ports: [{name: http, containerPort: 7420}]
          {{- include "spool.probes" . | nindent 10 }}
          securityContext:
            {{- include "spool.unprivileged" . | nindent 12 }}
          resources: {{ toJson .Values.serve.resources }}
          volumeMounts:
            {{- include "spool.mounts" . | nindent 12 }}
      volumes:
        {{- include "spool.volumes" .Values.secrets.runner | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "spool.metadata" $me | nindent 2 }}
spec:
  selector:
    {{- include "spool.selector" $me | nindent 4 }}
  ports: [{name: http, port: 7420, targetPort: http}]
{{- end }}
