# Derived from src/api/restore.ts by: npx vitest run test/unit/project/policy-crd.test.ts -u
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterrestores.quorate.dev
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  annotations:
    quorate.dev/crd-digest: 67a1b43a2b172fd6f4ed623d7b46476f834efc277e9ffcded2be376b56752e13
spec:
  group: quorate.dev
  scope: Namespaced
  names:
    kind: ClusterRestore
    plural: clusterrestores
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
                - controlPlane
                - destroyMachines
                - policy
              properties:
                controlPlane:
                  type: object
                  required:
                    - name
                    - uid
                  properties:
                    name:
                      type: string
                      pattern: ^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$
                    uid:
                      type: string
                      description: So that it never applies to a namesake or a copy.
                destroyMachines:
                  type: array
                  description: Every Machine of the control plane. Their hosts and disks are destroyed.
                  items:
                    type: string
                    pattern: ^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$
                policy:
                  type: string
                  pattern: ^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$
                  description: The BackupPolicy that names the store and the key.
                backup:
                  description: The ID of a backup.
                  type: string
                withChanges:
                  description: Add the changes that continuous backup has stored since.
                  type: boolean
                at:
                  description: Add only the changes up to this time.
                  type: string
                  format: date-time
                upload:
                  description: "In place of a backup: the file that quorate restore --from-file has uploaded."
                  type: object
                  required:
                    - bytes
                    - sha256
                  properties:
                    bytes:
                      type: integer
                      minimum: 0
                    sha256:
                      type: string
                      pattern: ^[0-9a-f]{64}$
                evenWithQuorum:
                  description: Go on although the cluster has quorum, or may have.
                  type: boolean
                backUpFirst:
                  description: "Before the fence. Default: if the cluster has quorum at the check."
                  type: boolean
                fenceFirst:
                  description: "There is no spare host: destroy the old ones before the seed is made."
                  type: boolean
                withoutWebhooks:
                  description: Webhook configurations to leave out of the data.
                  type: array
                  items:
                    type: string
            status:
              type: object
              properties:
                id:
                  description: A digest of the name and the spec.
                  type: string
                cluster:
                  type: string
                phase:
                  type: string
                  enum:
                    - Check
                    - Build
                    - Seed
                    - Fence
                    - Init
                    - Confirm
                    - ScaleUp
                    - ReplaceSeed
                    - Done
                    - Failed
                since:
                  type: string
                  format: date-time
                message:
                  type: string
                recoveryPoint:
                  type: object
                  required:
                    - revision
                    - startRevision
                    - kubernetesVersion
                    - clusterUid
                    - build
                    - sha256
                  properties:
                    time:
                      description: A file does not tell it.
                      type: string
                      format: date-time
                    revision:
                      type: integer
                      minimum: 0
                    startRevision:
                      type: integer
                      minimum: 0
                      description: The restored etcd begins here, above any that a client has seen.
                    kubernetesVersion:
                      type: string
                    clusterUid:
                      type: string
                      description: Of its Namespace kube-system.
                    build:
                      type: string
                      description: Names the staged file.
                    sha256:
                      type: string
                      description: Of the database that the seed gets.
                seed:
                  type: object
                  required:
                    - serial
                    - secretName
                    - stamp
                    - stagedAt
                    - failures
                  properties:
                    serial:
                      type: integer
                      minimum: 0
                    secretName:
                      type: string
                      description: Has its part of the boot data.
                    stamp:
                      type: string
                      description: Of the spec that this was rendered from.
                    stagedAt:
                      type: string
                      format: date-time
                    failures:
                      type: integer
                      minimum: 0
                      description: Of earlier seeds.
                seedSilentSince:
                  description: It had reported that it holds the data.
                  type: string
                  format: date-time
                hadQuorum:
                  description: At the check.
                  type: boolean
                backupBefore:
                  description: The backup that was taken of a cluster with quorum.
                  type: string
                fencedAt:
                  description: From then on it cannot be cancelled.
                  type: string
                  format: date-time
                servingAt:
                  type: string
                  format: date-time
                verified:
                  description: The Machines whose etcd members are shown to hold the data.
                  type: array
                  items:
                    type: string
                mismatch:
                  description: A Machine whose member holds other data.
                  type: string
                notes:
                  description: Failed seeds, and what is left to do about workers.
                  type: array
                  items:
                    type: string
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
        - name: Control plane
          type: string
          jsonPath: .spec.controlPlane.name
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Recovery point
          type: string
          jsonPath: .status.recoveryPoint.time
        - name: Message
          type: string
          jsonPath: .status.message
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
