{{- if .Values.nats.enabled }}
{{- $me := list $ "nats" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "spool.metadata" $me | nindent 2 }}
spec:
  clusterIP: None
  # No server is ready until it has found the others.
  publishNotReadyAddresses: true
  selector:
    {{- include "spool.selector" $me | nindent 4 }}
  ports:
    - {name: client, port: 4222}
    - {name: route, port: 6222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "spool.metadata" $me | nindent 2 }}
spec:
  serviceName: {{ .Release.Name }}-nats
  replicas: {{ .Values.nats.servers }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "spool.selector" $me | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "spool.selector" $me | nindent 8 }}
    spec:
      {{- include "spool.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 45
      {{- if .Values.nats.spread }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "spool.selector" $me | nindent 18 }}
      {{- end }}
      containers:
        - name: nats
          image: {{ .Values.nats.image | quote }}
          command: [nats-server, --config, nats-$(INDEX).conf, --store_dir, /store]
          workingDir: /etc/nats
          env:
            - name: INDEX
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
          ports:
            - {name: client, containerPort: 4222}
            - {name: route, containerPort: 6222}
          # Monitoring listens on loopback only, out of an HTTP probe's reach. The first probe waits for the streams to catch up.
          startupProbe:
            exec: {command: [wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          readinessProbe:
            exec: {command: [wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz?js-server-only=true"]}
            timeoutSeconds: 5
          livenessProbe:
            exec: {command: [wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz?js-enabled-only=true"]}
            periodSeconds: 30
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec: {command: [sh, -c, "kill -USR2 1 && sleep 35"]}
          securityContext:
            {{- include "spool.unprivileged" . | nindent 12 }}
          resources: {{ toJson .Values.nats.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: store, mountPath: /store}
      volumes:
        - {name: config, secret: {secretName: {{ .Values.secrets.nats | quote }}, defaultMode: 0440}}
  volumeClaimTemplates:
    - metadata: {name: store}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.nats.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ .Values.nats.storage | quote }}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "spool.metadata" $me | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "spool.selector" $me | nindent 6 }}
{{- end }}
