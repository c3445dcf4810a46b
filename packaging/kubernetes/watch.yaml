# A watch on every node, of the servers that server.yaml starts. Prometheus scrapes port 9743 of each node.
apiVersion: v1
kind: ConfigMap
metadata:
  name: rdmabench-hosts
data:
  hosts: |
    node[01-16]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rdmabench-watch
spec:
  selector:
    matchLabels:
      app: rdmabench-watch
  template:
    metadata:
      labels:
        app: rdmabench-watch
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9743"
    spec:
      hostNetwork: true
      tolerations:
        - operator: Exists
          effect: NoSchedule
      containers:
        - name: watch
          image: rdmabench  # the name that you pushed it under
          args: [watch, "@/etc/rdmabench-hosts/hosts", --listen, ":9743", --key-file, /etc/rdmabench/key]
          ports:
            - name: metrics
              containerPort: 9743
          securityContext:
            capabilities:
              add: [IPC_LOCK]
          resources:
            limits:
              rdma/hca: "1"  # the resource of your RDMA device plugin, which mounts /dev/infiniband
              memory: 512Mi
          volumeMounts:
            - name: hosts
              mountPath: /etc/rdmabench-hosts
            - name: key
              mountPath: /etc/rdmabench
              readOnly: true
      volumes:
        - name: hosts
          configMap:
            name: rdmabench-hosts
        - name: key
          secret:
            secretName: rdmabench-key
            defaultMode: 0400
