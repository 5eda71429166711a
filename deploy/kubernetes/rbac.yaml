# Where workspaces run, and all that a worker may do there.
apiVersion: v1
kind: Namespace
metadata:
  name: dws
---
# Keep nothing else in it: whoever may create Pods in a namespace can read its Secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: dws-workspaces
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: dws-worker
  namespace: dws
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: dws-worker
  namespace: dws-workspaces
rules:
  - apiGroups: ['']
    resources: [pods, persistentvolumeclaims]
    verbs: [get, list, create, delete]
  # A WebSocket opens with GET, and newer clusters ask for `create` as well.
  - apiGroups: ['']
    resources: [pods/exec]
    verbs: [get, create]
  # Only events tell why a volume cannot be made or mounted.
  - apiGroups: ['']
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: dws-worker
  namespace: dws-workspaces
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: dws-worker
subjects:
  - kind: ServiceAccount
    name: dws-worker
    namespace: dws
---
# Workspaces may reach DNS and public addresses. Nothing may reach them: the link comes through the API server.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dws-workspaces
  namespace: dws-workspaces
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - ports:
        - { port: 53, protocol: UDP }
        - { port: 53, protocol: TCP }
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
