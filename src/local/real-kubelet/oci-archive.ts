import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, rename, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { onHost } from '../host.js';

const MEDIA_TYPE = 'application/vnd.oci.image';
const ARCHITECTURE = process.arch === 'x64' ? 'amd64' : process.arch;

interface Image {
  /** With its registry and tag. */
  name: string;
  /** The folder that becomes its only layer. */
  root: string;
  entrypoint?: string[];
}

/** Writes an image as an OCI archive. Its layer is not compressed, which makes it cheaper to import. */
export async function writeOciArchive({ name, root, entrypoint }: Image, archive: string): Promise<void> {
  const layout = `${root}.layout`;
  const blobs = join(layout, 'blobs/sha256');
  const draft = join(layout, 'draft');
  await mkdir(blobs, { recursive: true });

  async function keepDraft(type: string): Promise<{ mediaType: string; digest: string; size: number }> {
    const hash = createHash('sha256');
    for await (const chunk of createReadStream(draft)) hash.update(chunk);
    const [hex, { size }] = [hash.digest('hex'), await stat(draft)];
    await rename(draft, join(blobs, hex));
    return { mediaType: `${MEDIA_TYPE}.${type}`, digest: `sha256:${hex}`, size };
  }
  const keepJson = (type: string, value: object): ReturnType<typeof keepDraft> =>
    writeFile(draft, JSON.stringify(value)).then(() => keepDraft(`${type}.v1+json`));

  await pack(root, draft);
  const layer = await keepDraft('layer.v1.tar');
  const config = await keepJson('config', {
    architecture: ARCHITECTURE,
    os: 'linux',
    config: { Entrypoint: entrypoint, Env: ['PATH=/usr/local/bin:/bin'] },
    rootfs: { type: 'layers', diff_ids: [layer.digest] },
  });
  const mediaType = `${MEDIA_TYPE}.manifest.v1+json`;
  const manifest = await keepJson('manifest', { schemaVersion: 2, mediaType, config, layers: [layer] });
  const manifests = [{ ...manifest, annotations: { 'io.containerd.image.name': name } }];
  await writeFile(join(layout, 'index.json'), JSON.stringify({ schemaVersion: 2, manifests }));
  await writeFile(join(layout, 'oci-layout'), JSON.stringify({ imageLayoutVersion: '1.0.0' }));
  await pack(layout, archive);
}

async function pack(folder: string, file: string): Promise<void> {
  await onHost('tar', ['--create', '--file', file, '--owner=0', '--group=0', '--mode=a+rX,a-s', '-C', folder, '.']);
}
