import { z } from 'zod';
import { Endpoint, FailureDomain } from './cluster.js';
import { Address } from './core.js';
import { Condition, KubeObject, TemplateMetadata } from './meta.js';
import { namespaced } from './resource.js';
import type { EntityRef } from './temporal/messages.js';

// The local provider's kinds, which follow the v1beta2 provider contract.

const LOCAL_API = 'infrastructure.cluster.x-k8s.io/v1alpha1';

const ProviderStatus = z.object({
  initialization: z.object({ provisioned: z.boolean().optional() }).optional(),
  conditions: z.array(Condition).optional(),
});

export const LocalCluster = KubeObject.extend({
  spec: z
    .object({
      /** Set by the provider. */
      controlPlaneEndpoint: Endpoint.optional(),
      /** Only names to spread Machines over: every local machine is on the one host. */
      failureDomains: z.array(FailureDomain).optional(),
      /** How many hosts there are. They are reused, each with its name, address and provider ID. Unset, there is no limit. */
      hosts: z.int().min(0).optional(),
      /** Makes the endpoint a virtual IP with no health check, in place of a load balancer. */
      virtualIP: z.boolean().optional(),
      /** Makes the endpoint lead to an address that the machines hold themselves, as with keepalived. It overrides `virtualIP`. */
      forwardTo: z
        .string()
        .regex(/^10\.77\.0\.([2-9]|10)$/)
        .optional(),
    })
    .optional(),
  status: ProviderStatus.extend({
    failureDomains: z.array(FailureDomain).optional(),
    /** The name of the host that holds the virtual IP. */
    virtualIPHost: z.string().optional(),
  }).optional(),
});
export type LocalCluster = z.infer<typeof LocalCluster>;
export const LocalClusters = namespaced(LOCAL_API, 'LocalCluster', LocalCluster);

/** When a Node gets its `spec.providerID`: as it registers, some time afterwards as from a cloud controller, or never. */
const NodeProviderID = z.enum(['Immediate', 'Late', 'Never']);
export type NodeProviderID = z.infer<typeof NodeProviderID>;

/** `Real` is the unmodified kubelet on containerd, which runs pods. */
const Kubelet = z.enum(['StandIn', 'Real']);
export type Kubelet = z.infer<typeof Kubelet>;

const MachineSettings = z.object({ nodeProviderID: NodeProviderID.optional(), kubelet: Kubelet.optional() });

export const LocalMachine = KubeObject.extend({
  spec: MachineSettings.extend({ providerID: z.string().optional() }).optional(),
  status: ProviderStatus.extend({
    addresses: z.array(Address).optional(),
    failureDomain: z.string().optional(),
  }).optional(),
});
export type LocalMachine = z.infer<typeof LocalMachine>;
export const LocalMachines = namespaced(LOCAL_API, 'LocalMachine', LocalMachine);

export const LocalMachineTemplate = KubeObject.extend({
  spec: z.object({ template: z.object({ metadata: TemplateMetadata.optional(), spec: MachineSettings.optional() }) }),
});
export type LocalMachineTemplate = z.infer<typeof LocalMachineTemplate>;
export const LocalMachineTemplates = namespaced(LOCAL_API, 'LocalMachineTemplate', LocalMachineTemplate);

export const LOCAL_FINALIZER = 'quorate.dev/local';

/** The reason of a LocalMachine's `Ready` condition, and so of its Machine's `InfrastructureReady`, while it is off. */
export const POWERED_OFF = 'PoweredOff';

/** What one reconcile of a LocalCluster or LocalMachine tells its workflow. */
export interface LocalReport {
  summary: string;
  /** The object is gone, and so is all that was made for it. */
  gone?: boolean;
  /** Set when no wake-up will say that the wait is over. */
  againInMs?: number;
}

export interface LocalActivities {
  reconcileLocalCluster(ref: EntityRef): Promise<LocalReport>;
  reconcileLocalMachine(ref: EntityRef): Promise<LocalReport>;
}
