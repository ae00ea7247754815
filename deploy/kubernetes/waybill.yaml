# Two relays that share the routes. Both accept callbacks. They need the Secret
# "waybill" and a migrated database; see docs/how-to/kubernetes.md. Kubernetes 1.30 or later.
apiVersion: v1
kind: ConfigMap
metadata:
  name: waybill
data:
  waybill.yaml: |
    db: {file: /etc/waybill-secrets/db}
    admin: :8481
    admin_token: {file: /etc/waybill-secrets/admin-token}
    listen: :8480
    spool: /var/lib/waybill/spool
    grace: 10s
    hooks:
      fraud:
        scheme: signifyd
        secrets: {file: /etc/waybill-secrets/fraud-secret}
        topic: fraud.verdict
        key: body.orderId
    routes:
      events: {topics: [order.*], to: "nats://nats:4222"}
      verdicts: {source: fraud, to: "http://payments/verdicts"}
---
# A StatefulSet, because a spool is the only copy of its callbacks and must outlive its pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: waybill
spec:
  replicas: 2
  serviceName: waybill-admin
  podManagementPolicy: Parallel
  # A pod that exits on an unmigrated database then stops a rollout.
  minReadySeconds: 15
  selector:
    matchLabels: {app.kubernetes.io/name: waybill}
  template:
    metadata:
      labels: {app.kubernetes.io/name: waybill}
    spec:
      # Longer than preStop and the config file's grace period together.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: waybill}
      containers:
        - name: waybill
          image: registry.example.com/waybill:VERSION
          args: [run, --log-format=json]
          env:
            # Not a flag, so that commands under kubectl exec find it too.
            - {name: WAYBILL_CONFIG, value: /etc/waybill/waybill.yaml}
          ports:
            - {name: hooks, containerPort: 8480}
            - {name: admin, containerPort: 8481}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          # Not /readyz, which fails while the database is down, when the spool must accept callbacks.
          readinessProbe:
            httpGet: {path: /healthz, port: hooks}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Callbacks still arrive until every proxy has dropped the pod.
            preStop:
              sleep: {seconds: 10}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1536Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/waybill, readOnly: true}
            - {name: secrets, mountPath: /etc/waybill-secrets, readOnly: true}
            - {name: spool, mountPath: /var/lib/waybill}
      volumes:
        - name: config
          configMap: {name: waybill}
        - name: secrets
          secret: {secretName: waybill}
  volumeClaimTemplates:
    - metadata:
        name: spool
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          # Room for a full spool at the default limit, with its quarantined callbacks.
          requests: {storage: 4Gi}
---
# Put an Ingress with TLS in front of this Service.
apiVersion: v1
kind: Service
metadata:
  name: waybill-hooks
spec:
  selector: {app.kubernetes.io/name: waybill}
  ports:
    - {name: hooks, port: 80, targetPort: hooks}
---
# Headless, so that each pod's metrics are scraped.
apiVersion: v1
kind: Service
metadata:
  name: waybill-admin
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: waybill}
  ports:
    - {name: admin, port: 8481, targetPort: admin}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: waybill
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: waybill}
