// UTF-8. It is done with the engine's own functions, since a loop over the bytes would be many times slower.

/** One well-formed character of several bytes, or else the longest start of one, as the Encoding standard counts it. */
const SEQUENCE = new RegExp(
  "([\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf])[\x80-\xbf]" +
    "|(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf]{2})" +
    "|\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf]" +
    "|(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf]?|[\x80-\xff]",
  "g",
);

/** The start of a character at the end of a piece. */
const UNFINISHED = /(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})$/;

export function encode(text: string): Uint8Array {
  return Uint8Array.fromBase64(btoa(unescape(encodeURIComponent(text.toWellFormed()))));
}

/** Bytes that are not UTF-8 become U+FFFD. */
export function decode(bytes: Uint8Array): string {
  return fromBinary(atob(bytes.toBase64()), false);
}

export function concat(pieces: Uint8Array[]): Uint8Array {
  const all = new Uint8Array(pieces.reduce((length, piece) => length + piece.length, 0));
  let at = 0;
  for (const piece of pieces) {
    all.set(piece, at);
    at += piece.length;
  }
  return all;
}

/** Each character of `binary` stands for one byte. */
function fromBinary(binary: string, isFatal: boolean): string {
  try {
    return decodeURIComponent(escape(binary));
  } catch {
    if (isFatal) throw new TypeError("the bytes are not UTF-8");
    return binary.replace(SEQUENCE, (_, whole?: string) => (whole ? decodeURIComponent(escape(whole)) : "\ufffd"));
  }
}

export class Encoder {
  readonly encoding = "utf-8";

  encode(text = ""): Uint8Array {
    return encode(String(text));
  }
}

export class Decoder {
  readonly encoding = "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  private held = "";
  private isAtStart = true;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^utf-?8$/i.test(label)) throw new RangeError(`a plugin's TextDecoder reads only UTF-8, not ${label}`);
    [this.fatal, this.ignoreBOM] = [fatal, ignoreBOM];
  }

  decode(input?: ArrayBufferView | ArrayBuffer | null, { stream = false } = {}): string {
    const bytes = ArrayBuffer.isView(input)
      ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
      : new Uint8Array(input ?? new ArrayBuffer(0));
    const binary = this.held + atob(bytes.toBase64());
    this.held = (stream && UNFINISHED.exec(binary.slice(-3))?.[0]) || "";
    const text = fromBinary(binary.slice(0, binary.length - this.held.length), this.fatal);
    const hasMark = this.isAtStart && !this.ignoreBOM && text.startsWith("\ufeff");
    this.isAtStart = !stream || (this.isAtStart && text === "");
    return hasMark ? text.slice(1) : text;
  }
}
