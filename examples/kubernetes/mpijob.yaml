# A checkpointing trial on two workers with four ranks each. See docs/guides/kubernetes.md.
# `kubectl apply --dry-run=server` checks this file against your operator's own schema.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: storebench
spec:
  # Ranks on each worker. Give each rank a core. With runLauncherAsWorker, the launcher runs ranks
  # too, and then needs the workers' limits and /dev/shm.
  slotsPerWorker: 4
  mpiImplementation: MPICH  # storebench's embedded MPI runs with any value.
  # The image holds no key. The operator mounts a key pair here that it makes for this job.
  sshAuthMountPath: /home/storebench/.ssh
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    backoffLimit: 0  # With restartPolicy Never, a failed benchmark is not run again.
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          shareProcessNamespace: true  # As process 1, pytest would miss SIGTERM between phases.
          securityContext: &user
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 1000
            # Kubernetes may give every file on the volumes to this group.
            # Remove these two lines before you name a claim that holds other data.
            # Many drivers ignore them on a ReadWriteMany claim: see docs/guides/kubernetes.md.
            fsGroup: 1000
            fsGroupChangePolicy: OnRootMismatch
            # This profile may forbid io_uring, and a run then uses Linux AIO or threads. A
            # Localhost profile that allows its three system calls brings it back.
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: launcher
              image: YOUR_IMAGE
              # For full size, see the space with --sb-plan, enlarge the claim, and add
              # --sb-division=closed. For a bucket, give its URL and remove the storage volumes.
              command:
                - pytest
                - --pyargs
                - storebench.suites.checkpointing
                - --sb-storage=/mnt/storage/storebench
                - --sb-results=/mnt/results/storebench
              # A bucket's keys. The ranks get the launcher's variables, and not the workers'.
              #   kubectl create secret generic storebench-bucket --from-env-file=bucket.env
              envFrom:
                - secretRef: {name: storebench-bucket, optional: true}
              securityContext: &unprivileged
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              resources:
                limits: {cpu: 1, memory: 2Gi}
              volumeMounts:
                # The launcher runs no rank, but it locks the storage and keeps its manifests.
                # So both templates must name the same claim.
                - {name: storage, mountPath: /mnt/storage}
                - {name: results, mountPath: /mnt/results}
          volumes:
            - name: storage
              persistentVolumeClaim: {claimName: storebench-storage}
            - name: results
              persistentVolumeClaim: {claimName: storebench-results}
    Worker:
      replicas: 2
      restartPolicy: Never
      template:
        metadata:
          labels: {app: storebench-worker}
        spec:
          securityContext: *user
          # Workers on one node would share its page cache and its link to the storage.
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels: {app: storebench-worker}
          containers:
            - name: worker
              image: YOUR_IMAGE
              command: [/usr/sbin/sshd, -De]
              readinessProbe:
                tcpSocket: {port: 2222}
              securityContext: *unprivileged
              resources:
                limits: {cpu: 4, memory: 8Gi}
              volumeMounts:
                - {name: storage, mountPath: /mnt/storage}
                - {name: shm, mountPath: /dev/shm}
          volumes:
            - name: storage
              persistentVolumeClaim: {claimName: storebench-storage}
            - name: shm
              emptyDir: {medium: Memory, sizeLimit: 1Gi}
