apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: usdtprobe
spec:
  selector:
    matchLabels: {app: usdtprobe}
  template:
    metadata:
      labels: {app: usdtprobe}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      hostPID: true
      containers:
        - name: usdtprobe
          image: usdtprobe:0.1.0
          # With the kubelet's cgroupfs driver, write /host/cgroup/kubepods.
          command: ["/usdtprobe", "run", "postgresql",
                    "--cgroup", "/host/cgroup/kubepods.slice", "--wait",
                    "--listen", "[$(POD_IP)]:9464"]
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          ports:
            - {name: metrics, containerPort: 9464}
          securityContext: {privileged: true}
          volumeMounts:
            - {name: cgroup, mountPath: /host/cgroup, readOnly: true}
      volumes:
        - {name: cgroup, hostPath: {path: /sys/fs/cgroup}}
