# An ensemble of three servers. Set `image` to the name under which you pushed the image.
# Clients connect to zooid:2181.
apiVersion: v1
kind: Service
metadata:
  name: zooid-peers
spec:
  clusterIP: None
  # No server becomes ready until the servers have found each other, so their names must
  # resolve before they are ready.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: zooid}
  ports:
    - {name: quorum, port: 2888}
    - {name: election, port: 3888}
---
apiVersion: v1
kind: Service
metadata:
  name: zooid
spec:
  selector: {app.kubernetes.io/name: zooid}
  ports:
    - {name: client, port: 2181}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: zooid
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: zooid}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: zooid
spec:
  serviceName: zooid-peers
  # This must equal the number of server.N lines in ZOO_SERVERS.
  replicas: 3
  # Start all pods at once. The default policy waits for the first pod to be ready, and one
  # server alone has no quorum.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: {app.kubernetes.io/name: zooid}
  template:
    metadata:
      labels: {app.kubernetes.io/name: zooid}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: zooid}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: zooid
          image: zooid:0.1.0
          env:
            # Each pod takes its myid from the server.N line that has its host name.
            - name: ZOO_SERVERS
              value: >-
                server.1=zooid-0.zooid-peers:2888:3888;2181
                server.2=zooid-1.zooid-peers:2888:3888;2181
                server.3=zooid-2.zooid-peers:2888:3888;2181
            - {name: ZOO_DATA_LOG_DIR, value: /data}
            - {name: ZOO_AUTOPURGE_PURGEINTERVAL, value: "1"}
            - {name: ZOO_4LW_COMMANDS_WHITELIST, value: "ruok,mntr,conf"}
            # A new pod's name may still resolve to the old pod's address, which the new pod
            # cannot bind. So listen on every interface.
            - {name: ZOO_CFG_EXTRA, value: quorumListenOnAllIPs=true}
          ports:
            - {name: client, containerPort: 2181}
            - {name: quorum, containerPort: 2888}
            - {name: election, containerPort: 3888}
            - {name: admin, containerPort: 8080}
          # Allow half an hour to load the data. /livez does not answer until the data is loaded.
          startupProbe:
            httpGet: {path: /livez, port: admin}
            periodSeconds: 2
            failureThreshold: 900
          # Do not use /readyz here. It fails while there is no quorum, and restarting the server
          # would not bring the quorum back.
          livenessProbe:
            httpGet: {path: /livez, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: conf, mountPath: /conf}
            - {name: logs, mountPath: /logs}
      volumes:
        - {name: conf, emptyDir: {}}
        - {name: logs, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
