apiVersion: acme.example.com/v1
kind: AcmeNodeClass
metadata:
  name: default
spec:
  racks: [south]
  image: first
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
spec:
  template:
    spec:
      nodeClassRef: {group: acme.example.com, kind: AcmeNodeClass, name: default}
      requirements:
        - {key: acme.example.com/cpus, operator: Gt, values: ["4"]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: nginx
          resources:
            requests: {cpu: "2", memory: 1Gi}
