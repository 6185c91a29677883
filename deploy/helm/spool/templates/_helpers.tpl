{{/* Each of these takes (list $ COMPONENT). */}}

{{- define "spool.selector" -}}
app.kubernetes.io/name: spool
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "spool.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
labels:
  {{- include "spool.selector" . | nindent 2 }}
{{- end }}

{{/* These take $. */}}

{{- define "spool.url" -}}
{{- if .Values.nats.enabled }}
{{- range $i := until (int .Values.nats.servers) }}
{{- if $i }},{{ end }}tls://{{ $.Release.Name }}-nats-{{ $i }}.{{ $.Release.Name }}-nats:4222
{{- end }}
{{- else }}
{{- required "set nats.url, since nats.enabled is false" .Values.nats.url }}
{{- end }}
{{- end }}

{{- define "spool.pod" -}}
automountServiceAccountToken: false
# A Service named spool-nats would otherwise set variables that start with SPOOL_NATS.
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "spool.unprivileged" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "spool.container" -}}
image: {{ required "set image to the one that you built from deploy/Dockerfile" .Values.image | quote }}
env:
  - {name: SPOOL_NATS, value: {{ include "spool.url" . | quote }}}
  - {name: SPOOL_NAMESPACE, value: {{ .Values.namespace | quote }}}
  - {name: SPOOL_TLSCA, value: /run/spool/ca.crt}
  - {name: SPOOL_TLSCERT, value: /run/spool/tls.crt}
  - {name: SPOOL_TLSKEY, value: /run/spool/tls.key}
  - name: SPOOL_HOST
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
{{- end }}

{{- define "spool.mounts" -}}
- {name: credentials, mountPath: /run/spool, readOnly: true}
- {name: data, mountPath: /var/lib/spool}
- {name: tmp, mountPath: /tmp}
{{- end }}

{{- define "spool.probes" -}}
startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
{{- end }}

{{/* This takes the name of a role's Secret. All that is in the data directory comes back from the log. */}}
{{- define "spool.volumes" -}}
- {name: credentials, secret: {secretName: {{ quote . }}, defaultMode: 0440}}
- {name: data, emptyDir: {}}
- {name: tmp, emptyDir: {}}
{{- end }}
