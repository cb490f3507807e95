# Derived from src/api/backup.ts by: npx vitest run test/unit/project/policy-crd.test.ts -u
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backuppolicies.quorate.dev
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  annotations:
    quorate.dev/crd-digest: 533c98617ca8cabb6d2c945f2e6ab74a1875e9af19ca11d8a7eef4120e53065d
spec:
  group: quorate.dev
  scope: Namespaced
  names:
    kind: BackupPolicy
    plural: backuppolicies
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
                - selector
                - schedule
                - store
                - keySecretName
              properties:
                selector:
                  type: object
                  description: The control planes to back up, by their own labels, in this namespace.
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties:
                        type: string
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required:
                          - key
                          - operator
                        properties:
                          key:
                            type: string
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                          values:
                            type: array
                            items:
                              type: string
                schedule:
                  type: object
                  required:
                    - every
                  properties:
                    every:
                      type: string
                      pattern: ^([1-9]\d{0,3}h|([1-9]\d{0,3}h)?[1-9]\d{0,3}m)$
                      description: Such as 1h or 30m. Each cluster has its own moment in that period.
                store:
                  type: object
                  required:
                    - secretName
                    - bucket
                  properties:
                    secretName:
                      type: string
                      pattern: ^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$
                      description: Has endpoint, accessKeyId and secretAccessKey, and may have region and ca.crt.
                    bucket:
                      type: string
                      pattern: ^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$
                    prefix:
                      type: string
                      maxLength: 200
                      pattern: ^\w[\w.-]*(\/\w[\w.-]*)*\/?$
                keySecretName:
                  type: string
                  pattern: ^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$
                  description: Has key.txt, as age-keygen writes it. Keep a copy outside this cluster.
                retention:
                  type: object
                  properties:
                    last:
                      description: "The newest ones, with all changes since the oldest of them. Default: 6."
                      type: integer
                      minimum: 1
                      maximum: 1000
                    hourly:
                      description: "The first of each of so many hours. Default: 24."
                      type: integer
                      minimum: 0
                      maximum: 1000
                    daily:
                      description: "The first of each of so many days, in UTC. Default: 7."
                      type: integer
                      minimum: 0
                      maximum: 1000
                    weekly:
                      description: "The first of each of so many weeks, from Monday. Default: 4."
                      type: integer
                      minimum: 0
                      maximum: 1000
                    onDemand:
                      description: "The newest that were requested, or taken before an upgrade. Default: 10."
                      type: integer
                      minimum: 0
                      maximum: 1000
                continuous:
                  description: Also store every change, within seconds.
                  type: boolean
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  minimum: 0
                controlPlanes:
                  type: integer
                  minimum: 0
                backedUp:
                  description: Those with a verified backup and no failure since.
                  type: integer
                  minimum: 0
                conditions:
                  type: array
                  items:
                    type: object
                    required:
                      - type
                      - status
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                        format: date-time
                      observedGeneration:
                        type: integer
                        minimum: 0
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Every
          type: string
          jsonPath: .spec.schedule.every
        - name: Control planes
          type: integer
          jsonPath: .status.controlPlanes
        - name: Backed up
          type: integer
          jsonPath: .status.backedUp
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
