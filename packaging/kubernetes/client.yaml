# Measures from node1 to node2, and prints the CSV. The Job fails if a threshold is missed.
apiVersion: batch/v1
kind: Job
metadata:
  name: rdmabench-client
spec:
  backoffLimit: 0
  template:
    spec:
      nodeName: node1
      restartPolicy: Never
      hostNetwork: true
      containers:
        - name: client
          image: rdmabench  # the name that you pushed it under
          args: [--plan, acceptance, node2, --csv, "-", --key-file, /etc/rdmabench/key]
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
