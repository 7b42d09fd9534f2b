// This module converts a node's bytes to text, JSON or hex for display, and converts edited
// text back to bytes.

export const fromBase64 = text => Uint8Array.from(atob(text ?? ''), c => c.charCodeAt(0));
export const toBase64 = data => btoa(Array.from(data, byte => String.fromCharCode(byte)).join(''));
const pair = byte => byte.toString(16).padStart(2, '0');

// asText decodes data as UTF-8. It returns null if data is not valid UTF-8, or has control
// characters other than tabs and line ends.
export function asText(data) {
  try {
    const text = new TextDecoder('utf-8', {fatal: true, ignoreBOM: true}).decode(data);
    return /[\0-\x08\x0b\x0c\x0e-\x1f]/.test(text) ? null : text;
  } catch {
    return null;
  }
}

// asJSON returns text indented as JSON, or null if it is not JSON. It changes only
// whitespace, because parsing and printing would round large numbers and drop repeated keys.
export function asJSON(text) {
  try {
    JSON.parse(text = text.trim());
  } catch {
    return null;
  }
  let depth = 0;
  const line = () => '\n' + '  '.repeat(Math.min(depth, 32));
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, token => {
    switch (token) {
      case '{': case '[': depth++; return token + line();
      case '}': case ']': depth--; return line() + token;
      case ',': return token + line();
      case ':': return ': ';
      default: return token.trim();
    }
  });
}

function rows(data, spell) {
  return Array.from({length: Math.ceil(data.length / 16)}, (_, i) => spell([...data.subarray(16 * i, 16 * i + 16)], 16 * i)).join('\n');
}

export const asHex = data => rows(data, (row, offset) => [
  offset.toString(16).padStart(6, '0'),
  row.map(pair).join(' ').padEnd(47),
  row.map(byte => byte >= 32 && byte < 127 ? String.fromCharCode(byte) : '.').join('')].join('  '));

function parseHex(text) {
  const digits = text.replace(/\s/g, '');
  if (/[^0-9a-f]/i.test(digits) || digits.length % 2) throw new Error('Write each byte as two hex digits.');
  return Uint8Array.from(digits.match(/../g) ?? [], byte => parseInt(byte, 16));
}

// editable returns data as text for a textarea, and a parse function that converts the
// edited text back to bytes. A textarea turns every line end into LF, so CRLF is restored
// afterwards. Binary data, and text with mixed line ends or a lone CR, is edited as hex.
export function editable(data) {
  const text = asText(data), crlf = text?.includes('\r');
  if (text === null || crlf && /\r(?!\n)|(?<!\r)\n/.test(text)) {
    return {label: 'Value, in hex', text: rows(data, row => row.map(pair).join(' ')), parse: parseHex};
  }
  return {label: 'Value', text, parse: edited => new TextEncoder().encode(crlf ? edited.replaceAll('\n', '\r\n') : edited)};
}
