# A server on every node. It serves only holders of the Secret rdmabench-key, which mesh.yaml shows how to make.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rdmabench-server
spec:
  selector:
    matchLabels:
      app: rdmabench-server
  template:
    metadata:
      labels:
        app: rdmabench-server
    spec:
      hostNetwork: true
      containers:
        - name: server
          image: rdmabench  # the name that you pushed it under
          args: [server, --max-memory, 2G, --key-file, /etc/rdmabench/key]
          volumeMounts:
            - name: key
              mountPath: /etc/rdmabench
              readOnly: true
          securityContext:
            capabilities:
              add: [IPC_LOCK]
          resources:
            limits:
              rdma/hca: "1"  # the resource of your RDMA device plugin, which mounts /dev/infiniband
              memory: 4Gi
      volumes:
        - name: key
          secret:
            secretName: rdmabench-key
            defaultMode: 0400
