# Copied from deploy/backup/status-crd.yaml by: npx vitest run test/unit/project/chart-files.test.ts -u
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backupstatuses.quorate.dev
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  annotations:
    quorate.dev/crd-digest: 2cfa7d7774e9457304ab06753b7d1d0503f0466953bf6dad74c0bca29e30e81a
spec:
  group: quorate.dev
  scope: Namespaced
  names:
    kind: BackupStatus
    plural: backupstatuses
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
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            status:
              type: object
              properties:
                policy:
                  type: string
                refusal:
                  description: Why this cluster cannot be backed up.
                  type: string
                last:
                  type: object
                  required:
                    - id
                    - reason
                    - takenAt
                    - verifiedAt
                    - revision
                    - bytes
                    - specVersion
                    - destination
                  properties:
                    id:
                      type: string
                    reason:
                      type: string
                      enum:
                        - Scheduled
                        - Requested
                        - BeforeUpgrade
                        - AfterUpgrade
                        - Gap
                        - QuorumLost
                    takenAt:
                      type: string
                      format: date-time
                    verifiedAt:
                      type: string
                      format: date-time
                    revision:
                      type: integer
                      minimum: 0
                    bytes:
                      type: integer
                      minimum: 0
                      description: Of the snapshot, before compression.
                    specVersion:
                      type: string
                    upgrading:
                      description: Not every Machine had that version yet.
                      type: boolean
                    destination:
                      type: string
                      description: A digest of the store and the key.
                    chain:
                      description: The stored changes that follow it.
                      type: string
                    knownChain:
                      description: The chain that there was when it began.
                      type: string
                    request:
                      description: The last request that has been served.
                      type: string
                running:
                  type: object
                  required:
                    - id
                    - reason
                    - phase
                    - heartbeatAt
                  properties:
                    id:
                      type: string
                    reason:
                      type: string
                      enum:
                        - Scheduled
                        - Requested
                        - BeforeUpgrade
                        - AfterUpgrade
                        - Gap
                        - QuorumLost
                    phase:
                      type: string
                      enum:
                        - Prepare
                        - Snapshot
                        - Upload
                        - Verify
                        - Prune
                    heartbeatAt:
                      type: string
                      format: date-time
                    percent:
                      type: integer
                      minimum: 0
                failure:
                  description: Of the attempts since the last backup.
                  type: object
                  required:
                    - at
                    - cause
                    - count
                  properties:
                    at:
                      type: string
                      format: date-time
                    cause:
                      type: string
                    count:
                      type: integer
                      minimum: 0
                    attempted:
                      type: string
                warning:
                  description: What is wrong with older backups, or with pruning them.
                  type: string
                chain:
                  type: object
                  required:
                    - id
                    - timeline
                    - destination
                    - revision
                  properties:
                    id:
                      type: string
                    timeline:
                      type: string
                    destination:
                      type: string
                      description: A digest of the store and the key.
                    revision:
                      type: integer
                      minimum: 0
                    digest:
                      description: Of that revision's changes.
                      type: string
                    until:
                      description: All changes up to then are stored. It is written once a minute.
                      type: string
                      format: date-time
                chainFailure:
                  description: Why changes are not being stored.
                  type: string
                earlier:
                  description: "Before the cluster is initialised: whether the store has backups under its name."
                  type: object
                  required:
                    - policy
                  properties:
                    policy:
                      type: string
                      description: The UID and the generation of the policy whose store was read.
                    newest:
                      type: string
                    failure:
                      type: string
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Policy
          type: string
          jsonPath: .status.policy
        - name: Last backup
          type: date
          jsonPath: .status.last.takenAt
        - name: Last change
          type: date
          jsonPath: .status.chain.until
        - name: Phase
          type: string
          jsonPath: .status.running.phase
        - name: Failure
          type: string
          jsonPath: .status.failure.cause
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
