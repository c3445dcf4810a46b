# Tests every rail of 4 nodes: a pod on each takes all the node's ports. For N nodes, change the three 4s.
#
#   kubectl create secret generic rdmabench-key --from-literal=key="$(head -c 32 /dev/urandom | base64)"
#   kubectl apply -f mesh.yaml
#   kubectl logs -f -l job-name=rdmabench-mesh,batch.kubernetes.io/job-completion-index=0 --tail=-1
apiVersion: v1
kind: Service  # gives pod 0 the name rdmabench-mesh-0.rdmabench-mesh
metadata:
  name: rdmabench-mesh
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: rdmabench-mesh
---
apiVersion: batch/v1
kind: Job
metadata:
  name: rdmabench-mesh
spec:
  completionMode: Indexed  # sets JOB_COMPLETION_INDEX, which is the rank
  completions: 4
  parallelism: 4
  backoffLimit: 0  # from Kubernetes 1.29, write backoffLimitPerIndex: 0 instead, and a pod that dies ends no other
  template:
    spec:
      subdomain: rdmabench-mesh
      restartPolicy: Never
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      tolerations:
        - operator: Exists  # GPU nodes are tainted, and so are those that await their test
          effect: NoSchedule
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  job-name: rdmabench-mesh
      containers:
        - name: mesh
          image: rdmabench  # the name that you pushed it under
          # A pod may have fewer CPUs than ports, so its threads sleep and its peers are patient.
          args: [mesh, --all-rails, --pattern, rail, --events, --timeout, 10s, --key-file, /etc/rdmabench/key, --csv, "-"]
          env:
            - name: WORLD_SIZE
              value: "4"
            - name: MASTER_ADDR
              value: rdmabench-mesh-0.rdmabench-mesh
          volumeMounts:
            - name: key
              mountPath: /etc/rdmabench
              readOnly: true
          securityContext:
            capabilities:
              add: [IPC_LOCK]
          resources:
            limits:
              rdma/hca: "1"  # the resource of your RDMA device plugin, which must give the pod every port
              memory: 4Gi
      volumes:
        - name: key
          secret:
            secretName: rdmabench-key
            defaultMode: 0400
