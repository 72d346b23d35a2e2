args:
- --argocd-namespace=argocd
- --report-operator
manifests:
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata:
    labels:
      app.kubernetes.io/name: towline-agent
    name: towline-agent-argocd
    namespace: argocd
  rules:
  - apiGroups:
    - argoproj.io
    resources:
    - applications
    verbs:
    - get
    - list
    - watch
    - create
    - update
    - patch
    - delete
  - apiGroups:
    - argoproj.io
    resources:
    - appprojects
    verbs:
    - get
    - list
    - watch
    - create
    - update
    - delete
  - apiGroups:
    - ""
    resources:
    - secrets
    verbs:
    - get
    - list
    - watch
    - create
    - update
    - delete
  - apiGroups:
    - ""
    resources:
    - events
    verbs:
    - list
  - apiGroups:
    - argoproj.io
    resources:
    - argocds
    verbs:
    - list
  - apiGroups:
    - argoproj.io
    resources:
    - applicationsets
    verbs:
    - list
  - apiGroups:
    - argocd-image-updater.argoproj.io
    resources:
    - imageupdaters
    verbs:
    - list
  - apiGroups:
    - apps
    resources:
    - statefulsets
    verbs:
    - list
  - apiGroups:
    - apps
    resources:
    - deployments
    verbs:
    - list
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
  - apiGroups:
    - coordination.k8s.io
    resourceNames:
    - towline-agent
    resources:
    - leases
    verbs:
    - get
    - patch
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    labels:
      app.kubernetes.io/name: towline-agent
    name: towline-agent-argocd
    namespace: argocd
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: Role
    name: towline-agent-argocd
  subjects:
  - kind: ServiceAccount
    name: towline-agent
    namespace: report-operator
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    labels:
      app.kubernetes.io/name: towline-agent
    name: towline-agent-operator
  rules:
  - apiGroups:
    - operators.coreos.com
    resources:
    - subscriptions
    verbs:
    - list
  - apiGroups:
    - operators.coreos.com
    resources:
    - installplans
    verbs:
    - get
  - apiGroups:
    - operators.coreos.com
    resources:
    - clusterserviceversions
    verbs:
    - get
  - apiGroups:
    - argoproj.io
    resources:
    - argocds
    verbs:
    - list
  - apiGroups:
    - argoproj.io
    resources:
    - applicationsets
    verbs:
    - list
  - apiGroups:
    - argocd-image-updater.argoproj.io
    resources:
    - imageupdaters
    verbs:
    - list
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    labels:
      app.kubernetes.io/name: towline-agent
    name: towline-agent-operator
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: towline-agent-operator
  subjects:
  - kind: ServiceAccount
    name: towline-agent
    namespace: report-operator
