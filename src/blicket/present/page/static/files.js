// Files on their way in and out.

const MAX_SMALL = 5 * 2 ** 20; // bytes in a study file or a mapping
// The browser's handles on chosen files, so that Undo and a restarted server can have them again.
const chosen = new Map();

/** What the server needs to know before it takes some uploads. */
export function announce(files) {
  return files.map((file) => {
    const id = crypto.randomUUID().replaceAll("-", "");
    chosen.set(id, file);
    return { id, name: file.name, size: file.size };
  });
}

export async function enclose(file) {
  if (file.size > MAX_SMALL) throw new Error(`${file.name} is past the limit of 5 MB for such a file.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  return { name: file.name, content: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
}

/** Send these files. Returns those that could not be sent, and whether that was for lack of room. */
export async function upload(visit, ids) {
  const lost = [];
  let isFull = false;
  for (const id of ids) {
    const request = { method: "PUT", body: chosen.get(id) };
    const reply = chosen.has(id) && (await fetch(`visits/${visit}/uploads/${id}`, request).catch(() => null));
    if (!reply?.ok) lost.push(id);
    isFull ||= reply?.status === 507;
  }
  return { lost, isFull };
}

export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
