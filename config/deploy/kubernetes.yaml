# Untested in a cluster. It needs the Dockerfile's image, and a secret:
#   kubectl create secret generic tailrace --from-literal=url=postgresql://...
apiVersion: v1
kind: ConfigMap
metadata:
  name: tailrace
data:
  pipeline.yaml: |
    name: shop
    source:
      type: postgres
      url: ${file:/run/secrets/tailrace/url}
    sinks:
      lake: {type: iceberg, warehouse: /data/lake}
    state_dir: /data/state
    metrics: {listen: "0.0.0.0:9464"}
---
apiVersion: v1
kind: Service
metadata:
  name: tailrace
spec:
  clusterIP: None
  # Its metrics matter most while it is not ready.
  publishNotReadyAddresses: true
  selector: {app: tailrace}
  ports:
    - {name: metrics, port: 9464}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tailrace
spec:
  serviceName: tailrace
  replicas: 1
  selector:
    matchLabels: {app: tailrace}
  template:
    metadata:
      labels: {app: tailrace}
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: tailrace
          image: tailrace
          imagePullPolicy: IfNotPresent
          args: [run, /etc/tailrace/pipeline.yaml, --log-format, json]
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/tailrace}
            - {name: secret, mountPath: /run/secrets/tailrace}
      volumes:
        - name: config
          configMap: {name: tailrace}
        - name: secret
          secret: {secretName: tailrace}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          # The spool may take 50GB, and this example keeps its lake here too.
          requests: {storage: 100Gi}
