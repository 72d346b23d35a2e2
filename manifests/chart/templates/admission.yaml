apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: towline-approvals
  labels:
    {{- include "towline.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [towline.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [fleetapplications, fleetapplications/status, fleetenrollments, fleetenrollments/status]
  variables:
  # An approval that is kept as it is, or withdrawn, needs no right.
  - name: given
    expression: >-
      ['towline.io/promote', 'towline.io/approve-removal'].filter(key,
      object.metadata.?annotations[?key].orValue('') != '' &&
      (oldObject == null || object.metadata.annotations[key] != oldObject.metadata.?annotations[?key].orValue('')))
  validations:
  # A restore brings old approvals back, and a backup tool's role may list only the usual verbs. It also writes
  # the ledgers, and whoever may do that can already pass any gate.
  - expression: >-
      size(variables.given) == 0 ||
      authorizer.group('towline.io').resource(request.resource.resource).namespace(request.namespace).name(object.metadata.name).check('approve').allowed() ||
      authorizer.group('towline.io').resource('fleetrollouts').namespace('{{ .Release.Namespace }}').check('create').allowed()
    reason: Forbidden
    messageExpression: >-
      'setting ' + variables.given[0] + ' needs the verb "approve" on ' + request.resource.resource + ' in namespace "' + request.namespace + '"'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: towline-approvals
  labels:
    {{- include "towline.labels" . | nindent 4 }}
spec:
  policyName: towline-approvals
  validationActions: [Deny]
