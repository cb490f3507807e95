import { z } from 'zod';
import { CONTROL_PLANE_API } from './cluster.js';
import { ControlPlane, RolloutStrategy } from './control-plane.js';
import { KubeadmConfigSpec } from './kubeadm-config.js';
import { Count, Time } from './meta.js';
import { namespaced } from './resource.js';

export const KubeadmControlPlane = ControlPlane.extend({
  spec: ControlPlane.shape.spec.extend({
    kubeadmConfigSpec: KubeadmConfigSpec.optional(),
    machineNaming: z.object({ template: z.string().optional() }).optional(),
    rollout: z
      .object({
        after: Time.optional(),
        before: z.object({ certificatesExpiryDays: z.int().min(7).optional() }).optional(),
        strategy: RolloutStrategy.optional(),
      })
      .optional(),
    remediation: z
      .object({ maxRetry: Count, retryPeriodSeconds: Count, minHealthyPeriodSeconds: Count })
      .partial()
      .optional(),
  }),
});
export type KubeadmControlPlane = z.infer<typeof KubeadmControlPlane>;
export const KubeadmControlPlanes = namespaced(CONTROL_PLANE_API, 'KubeadmControlPlane', KubeadmControlPlane);
