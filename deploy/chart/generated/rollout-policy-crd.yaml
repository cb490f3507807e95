# Copied from deploy/policy/crd.yaml by: npx vitest run test/unit/project/chart-files.test.ts -u
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutpolicies.quorate.dev
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
  annotations:
    quorate.dev/crd-digest: 485e17fcc40fb7e9e9abe808bbc08dbb7b9f8dc3683e30f60afb44593277ca00
spec:
  group: quorate.dev
  scope: Cluster
  names:
    kind: RolloutPolicy
    plural: rolloutpolicies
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
              x-kubernetes-validations:
                - rule: has(self.selector) || has(self.clusterSelector)
                  message: needs a selector or a clusterSelector
              properties:
                selector:
                  description: The control planes that it paces, by their own labels, in every namespace.
                  type: object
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
                clusterSelector:
                  description: The same, by the labels of their Clusters. Give either, or both.
                  type: object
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
                soak:
                  description: How long a control plane stays healthy after each Machine.
                  type: string
                  pattern: ^(\d{1,5}[hms]){1,3}$
                windows:
                  description: "When a Machine may be begun. Default: always."
                  maxItems: 20
                  type: array
                  items:
                    type: object
                    required:
                      - start
                      - end
                      - timeZone
                    properties:
                      days:
                        description: "The days on which it opens. Default: every day."
                        minItems: 1
                        type: array
                        items:
                          type: string
                          enum:
                            - Mon
                            - Tue
                            - Wed
                            - Thu
                            - Fri
                            - Sat
                            - Sun
                      start:
                        type: string
                        pattern: ^([01]\d|2[0-3]):[0-5]\d$
                        description: Such as 22:00.
                      end:
                        type: string
                        pattern: ^([01]\d|2[0-3]):[0-5]\d$
                        description: On the next day, unless it is later than start.
                      timeZone:
                        type: string
                        minLength: 1
                        description: Such as Europe/Berlin or UTC.
                gates:
                  description: What the operator's own jobs open before each rollout.
                  maxItems: 20
                  type: array
                  items:
                    type: string
                    pattern: ^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$
                maxConcurrent:
                  description: "Rollouts at once. Default: 1."
                  type: integer
                  minimum: 1
                maxConcurrentPerLabel:
                  description: The same for each value of a label.
                  type: object
                  additionalProperties:
                    type: integer
                    minimum: 1
                progressDeadline:
                  description: "How long one Machine may take, soak aside. Default: 1h."
                  type: string
                  pattern: ^(\d{1,5}[hms]){1,3}$
                haltAfterFailures:
                  description: "How many missed deadlines halt later waves. Default: 1."
                  type: integer
                  minimum: 1
                landingTime:
                  description: "How long a change may take to reach the whole fleet. Default: 15m."
                  type: string
                  pattern: ^(\d{1,5}[hms]){1,3}$
                waves:
                  maxItems: 50
                  type: array
                  items:
                    type: object
                    required:
                      - name
                    properties:
                      name:
                        type: string
                        pattern: ^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$
                      selector:
                        description: "A control plane is in the first wave that selects it. Default: all."
                        type: object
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
                      clusterSelector:
                        description: The same, by the labels of its Cluster.
                        type: object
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
                      soak:
                        description: How long each of its control planes stays healthy before later waves begin.
                        type: string
                        pattern: ^(\d{1,5}[hms]){1,3}$
                      approval:
                        description: Its rollouts wait for quorate approve.
                        type: boolean
                      optional:
                        description: "Later waves go on while it has no control plane. Default: they wait."
                        type: boolean
                      gate:
                        description: What the operator's own job opens once the wave has soaked, or fails to halt.
                        type: string
                        pattern: ^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  minimum: 0
                grants:
                  type: array
                  items:
                    type: object
                    required:
                      - controlPlane
                      - ticket
                    properties:
                      controlPlane:
                        type: string
                      ticket:
                        type: string
                queue:
                  type: array
                  items:
                    type: object
                    required:
                      - wave
                      - reason
                      - message
                      - controlPlanes
                    properties:
                      wave:
                        type: string
                      reason:
                        type: string
                      message:
                        type: string
                      controlPlanes:
                        type: array
                        items:
                          type: string
                waves:
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - controlPlanes
                      - queued
                      - rolling
                      - proving
                      - stopped
                    properties:
                      name:
                        type: string
                      controlPlanes:
                        type: integer
                        minimum: 0
                      queued:
                        type: integer
                        minimum: 0
                      rolling:
                        type: integer
                        minimum: 0
                      proving:
                        type: integer
                        minimum: 0
                      stopped:
                        type: integer
                        minimum: 0
                      failed:
                        type: array
                        items:
                          type: string
                      held:
                        description: Those with a hold, for which later waves wait.
                        type: array
                        items:
                          type: string
                      change:
                        description: Names the rollouts that wait for approval.
                        type: string
                      counts:
                        description: Each control plane counts once.
                        type: object
                        required:
                          - done
                          - rolling
                          - soaking
                          - waiting
                          - failed
                        properties:
                          done:
                            type: integer
                            minimum: 0
                            description: With no rollout left.
                          rolling:
                            type: integer
                            minimum: 0
                          soaking:
                            type: integer
                            minimum: 0
                          waiting:
                            type: integer
                            minimum: 0
                          failed:
                            type: integer
                            minimum: 0
                      awaitingApproval:
                        type: integer
                        minimum: 0
                      awaitingApprovalSince:
                        description: Since when nothing but approval keeps some of them waiting.
                        type: string
                        format: date-time
                      soakEndsAt:
                        type: string
                        format: date-time
                      gate:
                        type: object
                        required:
                          - name
                          - state
                        properties:
                          name:
                            type: string
                          state:
                            type: string
                            enum:
                              - notDue
                              - waiting
                              - open
                              - failed
                          ticket:
                            description: What opens or fails it. Absent until the wave has soaked.
                            type: string
                      reason:
                        description: What it waits for.
                        type: string
                      message:
                        type: string
                summary:
                  type: object
                  required:
                    - state
                    - counts
                  properties:
                    state:
                      type: string
                      enum:
                        - Settled
                        - Working
                        - Waiting
                        - Paused
                        - Halted
                        - Invalid
                    counts:
                      type: object
                      required:
                        - done
                        - rolling
                        - soaking
                        - waiting
                        - failed
                      properties:
                        done:
                          type: integer
                          minimum: 0
                          description: With no rollout left.
                        rolling:
                          type: integer
                          minimum: 0
                        soaking:
                          type: integer
                          minimum: 0
                        waiting:
                          type: integer
                          minimum: 0
                        failed:
                          type: integer
                          minimum: 0
                    wave:
                      description: The first that has rollouts left. The other fields are its own.
                      type: string
                    soakEndsAt:
                      type: string
                      format: date-time
                    reason:
                      type: string
                    message:
                      type: string
                nextWindow:
                  type: string
                  format: date-time
                lastHeartbeatTime:
                  description: When its workflow last ran, to ten minutes. Only during rollouts.
                  type: string
                  format: date-time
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
        - name: State
          type: string
          jsonPath: .status.summary.state
        - name: Wave
          type: string
          jsonPath: .status.summary.wave
        - name: Done
          type: integer
          jsonPath: .status.summary.counts.done
        - name: Rolling
          type: integer
          jsonPath: .status.summary.counts.rolling
        - name: Soaking
          type: integer
          jsonPath: .status.summary.counts.soaking
        - name: Waiting
          type: integer
          jsonPath: .status.summary.counts.waiting
        - name: Failed
          type: integer
          jsonPath: .status.summary.counts.failed
        - name: Soak ends
          type: string
          jsonPath: .status.summary.soakEndsAt
        - name: Waits for
          type: string
          jsonPath: .status.summary.reason
        - name: Valid
          type: string
          jsonPath: .status.conditions[?(@.type=="Valid")].status
        - name: Halted
          type: string
          jsonPath: .status.conditions[?(@.type=="Halted")].status
        - name: EmptyWave
          type: string
          jsonPath: .status.conditions[?(@.type=="EmptyWave")].status
        - name: Next window
          type: string
          jsonPath: .status.nextWindow
        - name: Turn
          type: string
          jsonPath: .status.grants[*].controlPlane
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.summary.message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
