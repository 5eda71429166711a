// A payload codec as users write them: it encrypts whole payloads, and passes on those that it did not encode.
const { createCipheriv, createDecipheriv, createHash, randomBytes } = require('node:crypto');
const v8 = require('node:v8');

function codecOf(password, encoding = 'binary/encrypted') {
  const key = createHash('sha256').update(password).digest();
  function encrypt({ metadata, data }) {
    const iv = randomBytes(12);
    const cipher = createCipheriv('aes-256-gcm', key, iv);
    const sealed = Buffer.concat([cipher.update(v8.serialize({ metadata, data })), cipher.final()]);
    return { metadata: { encoding: Buffer.from(encoding), iv, tag: cipher.getAuthTag() }, data: sealed };
  }
  function decrypt(payload) {
    const { metadata, data } = payload;
    if (Buffer.from(metadata.encoding).toString() !== encoding) return payload;
    const decipher = createDecipheriv('aes-256-gcm', key, metadata.iv).setAuthTag(metadata.tag);
    return v8.deserialize(Buffer.concat([decipher.update(data), decipher.final()]));
  }
  return {
    encode: async (payloads) => payloads.map(encrypt),
    decode: async (payloads) => payloads.map(decrypt),
  };
}

module.exports = { codecOf, dataConverter: { payloadCodecs: [codecOf('test')] } };
