# One node. The verdict is in the pod's log, and a FAIL fails the Job.
# Push the image to your registry, and name it below.
apiVersion: batch/v1
kind: Job
metadata:
  name: gpubench-accept
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 900
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: gpubench
          image: gpubench
          args: [accept]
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
