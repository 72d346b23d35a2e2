apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 2
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      containers:
      - name: orders
        # The FleetApplication sets the tag. The lab pulls no image; on a real cluster, name one that exists.
        image: registry.example.com/orders
