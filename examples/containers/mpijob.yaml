# Several nodes, with Kubeflow's MPI Operator. Push the image to your registry, and name it below.
# For InfiniBand, add your RDMA device plugin's resource to the workers' limits.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: gpubench-pairs
spec:
  slotsPerWorker: 8
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    backoffLimit: 0
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: launcher
              image: gpubench
              securityContext:
                runAsUser: 0
              command: [mpirun, --allow-run-as-root, --bind-to, none, -x, LD_LIBRARY_PATH]
              args: [gpubench, --pairs, -o, /work/report.json]
              env:
                - name: OMPI_MCA_plm_rsh_args
                  value: -o ConnectionAttempts=10 -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile=/tmp/known_hosts
    Worker:
      replicas: 4
      template:
        spec:
          containers:
            - name: worker
              image: gpubench
              securityContext:
                runAsUser: 0
                capabilities:
                  add: [IPC_LOCK]
              # The operator mounts the keys with modes that sshd would refuse.
              command: [sh, -c, ssh-keygen -A && exec /usr/sbin/sshd -De -o StrictModes=no]
              resources:
                limits:
                  nvidia.com/gpu: 8
              volumeMounts:
                - name: shm
                  mountPath: /dev/shm
          volumes:
            - name: shm # NCCL and MPI fail on the default 64 MB
              emptyDir:
                medium: Memory
                sizeLimit: 8Gi
