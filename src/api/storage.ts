import { z } from 'zod';
import { KubeObject } from './meta.js';
import { clusterScoped } from './resource.js';

export const PersistentVolume = KubeObject.extend({
  spec: z.object({
    claimRef: z.object({ namespace: z.string(), name: z.string() }).optional(),
    csi: z.object({ driver: z.string(), volumeHandle: z.string() }).optional(),
  }),
});
export type PersistentVolume = z.infer<typeof PersistentVolume>;
export const PersistentVolumes = clusterScoped('v1', 'PersistentVolume', PersistentVolume);

export const VolumeAttachment = KubeObject.extend({
  spec: z.object({ nodeName: z.string(), source: z.object({ persistentVolumeName: z.string().optional() }) }),
});
export type VolumeAttachment = z.infer<typeof VolumeAttachment>;
export const VolumeAttachments = clusterScoped('storage.k8s.io/v1', 'VolumeAttachment', VolumeAttachment);
