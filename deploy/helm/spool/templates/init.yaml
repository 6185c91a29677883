{{- if .Values.init.enabled }}
# This is no hook, because `helm install --wait` would run that only once the runners, which need it, are ready.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "spool.metadata" (list $ (printf "init-%d" .Release.Revision)) | nindent 2 }}
spec:
  backoffLimit: 20
  template:
    spec:
      {{- include "spool.pod" . | nindent 6 }}
      restartPolicy: OnFailure
      containers:
        - name: init
          {{- include "spool.container" . | nindent 10 }}
          args: [init, --shards={{ .Values.init.shards }}]
          securityContext:
            {{- include "spool.unprivileged" . | nindent 12 }}
          volumeMounts:
            {{- include "spool.mounts" . | nindent 12 }}
      volumes:
        {{- include "spool.volumes" .Values.secrets.admin | nindent 8 }}
{{- end }}
