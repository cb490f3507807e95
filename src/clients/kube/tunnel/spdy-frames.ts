import { constants, deflateRawSync, deflateSync } from 'node:zlib';
import { LARGEST_FRAME, mebibytes, TooLarge } from '../limits.js';

/** Data frames have no type on the wire; the other numbers are SPDY/3's. */
export const FrameType = { data: 0, synStream: 1, synReply: 2, reset: 3, ping: 6, goAway: 7 } as const;
export const FIN = 1;

const CONTROL_V3 = 0x8003;
const HEAD_BYTES = 8;

export interface Frame {
  type: number;
  flags: number;
  /** For a ping, its ID. */
  stream: number;
  payload: Buffer;
}

export function encodeFrame({ type, stream, flags = 0, payload = Buffer.alloc(0) }: Outgoing): Buffer {
  const [first, ...body] =
    type === FrameType.data ? [word(stream), payload] : [word(CONTROL_V3 * 2 ** 16 + type), word(stream), payload];
  const length = body.reduce((sum, part) => sum + part.length, 0);
  return Buffer.concat([first, word(flags * 2 ** 24 + length), ...body]);
}

type Outgoing = Pick<Frame, 'type' | 'stream'> & Partial<Frame>;

/** Takes a connection's bytes as they come, and returns the frames that each piece completes. */
export function frameDecoder(): (chunk: Buffer) => Frame[] {
  let rest = Buffer.alloc(0);
  return (chunk) => {
    rest = Buffer.concat([rest, chunk]);
    const frames: Frame[] = [];
    while (rest.length >= HEAD_BYTES) {
      const end = HEAD_BYTES + rest.readUIntBE(5, 3);
      if (end > LARGEST_FRAME) throw new TooLarge(`a tunnel's frame is larger than ${mebibytes(LARGEST_FRAME)}`);
      if (rest.length < end) break;
      const [flags, body] = [rest.readUInt8(4), rest.subarray(HEAD_BYTES, end)];
      if (rest.readInt8(0) >= 0)
        frames.push({ type: FrameType.data, flags, stream: rest.readUInt32BE(), payload: body });
      else if (body.length >= 4)
        frames.push({ type: rest.readUInt16BE(2), flags, stream: body.readUInt32BE(), payload: body.subarray(4) });
      rest = rest.subarray(end);
    }
    return frames;
  };
}

/**
 * The header blocks that one side sends are pieces of one zlib stream. SPDY's preset dictionary only saves bytes, and a
 * stream that does not ask for it is read without it.
 */
export function headerEncoder(): (headers: Record<string, string>) => Buffer {
  let deflate = deflateSync;
  return (headers) => {
    const texts = Object.entries(headers).flatMap((pair) => pair.map((text) => Buffer.from(text)));
    const block = Buffer.concat([word(texts.length / 2), ...texts.flatMap((text) => [word(text.length), text])]);
    const piece = deflate(block, { finishFlush: constants.Z_SYNC_FLUSH });
    deflate = deflateRawSync;
    return piece;
  };
}

function word(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}
