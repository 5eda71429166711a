# Set the image and the two addresses. Any number of replicas will do, since a worker keeps nothing of a workspace.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dws-worker
  namespace: dws
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: dws-worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: dws-worker
    spec:
      serviceAccountName: dws-worker
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          # It needs `dws` on PATH, with @kubernetes/client-node and @aws-sdk/client-s3 installed beside it.
          image: dws-worker:local
          command: [dws, worker, --backends, kubernetes]
          env:
            - { name: TEMPORAL_ADDRESS, value: 'temporal-frontend.temporal:7233' }
            # Clients must use the same storage.
            - { name: DWS_STORAGE, value: 's3://my-bucket/dws' }
            - { name: DWS_HOME, value: /var/lib/dws }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: home, mountPath: /var/lib/dws }
      volumes:
        - { name: home, emptyDir: {} }
