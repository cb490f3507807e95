# Copied from deploy/policy/approval-crd.yaml by: npx vitest run test/unit/project/chart-files.test.ts -u
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutapprovals.quorate.dev
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  annotations:
    quorate.dev/crd-digest: 98dc43368fdeaf82eba979874227b4963ff8f6e2dc7d90bc7a9264f33ca27043
spec:
  group: quorate.dev
  scope: Cluster
  names:
    kind: RolloutApproval
    plural: rolloutapprovals
    shortNames: []
    categories:
      - cluster-api
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required:
            - apiVersion
            - kind
            - metadata
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              required:
                - action
                - wave
                - tickets
                - policy
              properties:
                action:
                  type: string
                  enum:
                    - approve
                    - revoke
                    - openGate
                    - failGate
                wave:
                  type: string
                  maxLength: 63
                tickets:
                  minItems: 1
                  maxItems: 10000
                  type: array
                  description: Of the rollouts, or the one of the wave's gate.
                  items:
                    type: string
                    pattern: ^[0-9a-f]{12}$
                by:
                  type: string
                  maxLength: 256
                reason:
                  type: string
                  maxLength: 200
                policy:
                  type: string
                  maxLength: 253
      subresources: {}
      additionalPrinterColumns:
        - name: Policy
          type: string
          jsonPath: .spec.policy
        - name: Wave
          type: string
          jsonPath: .spec.wave
        - name: Action
          type: string
          jsonPath: .spec.action
        - name: By
          type: string
          jsonPath: .spec.by
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
