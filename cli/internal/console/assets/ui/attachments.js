// The images and PDFs of a prompt or a result.
import { at, request } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { bytes, count } from "../lib/format.js";
import { action } from "./feedback.js";

/** An address made from a blob has the page's origin, so it only ever gets a type that cannot hold a script. */
const imageTypes = new Set(["image/png", "image/jpeg", "image/webp"]);

/** So many addresses are kept, since rows are drawn again as they scroll into view. */
const kept = 64;

/** @type {Map<string, Promise<string>>} */
const addresses = new Map();

/** The bytes need the token, which an element's own request would not send. @param {string} id @param {Attachment} part */
function addressOf(id, part) {
  const path = at`/sessions/${id}/attachments/${part.blob}`;
  const known = addresses.get(path);
  if (known) return known;
  const type = imageTypes.has(part.media_type) ? part.media_type : "application/octet-stream";
  const address = request(path).then(async (response) => URL.createObjectURL(new Blob([await response.arrayBuffer()], { type })));
  address.catch(() => addresses.delete(path));
  addresses.set(path, address);
  for (const [oldest, dropped] of [...addresses].slice(0, -kept)) {
    addresses.delete(oldest);
    dropped.then(URL.revokeObjectURL, () => undefined);
  }
  return address;
}

/** @param {string} id @param {Attachment} part */
async function download(id, part) {
  // The ending follows the type, since the name may have one that the system would run.
  const stem = (part.name ?? "attachment").replace(/^.*\/|\.[^.]*$/g, "");
  const ending = imageTypes.has(part.media_type) ? part.media_type.slice("image/".length) : "pdf";
  h("a", { href: await addressOf(id, part), download: `${stem}.${ending}` }).click();
}

/** @param {string} id @param {Attachment} part */
function attachment(id, part) {
  const extent = part.pages ? count(part.pages, "page") : `${part.width}×${part.height}`;
  const caption = h("figcaption", h("span.hint", `${part.name ?? part.media_type}, ${extent}, ${bytes(part.size)}`), action("button.more", "Download", () => download(id, part)));
  if (!imageTypes.has(part.media_type)) return h("figure", caption);
  const picture = h("img", { alt: part.name ?? "An attached image", width: part.width, height: part.height });
  const figure = h("figure", picture, caption);
  addressOf(id, part).then((address) => (picture.src = address), (error) => fill(figure, h("p.warn", error.message), caption));
  return figure;
}

/** @param {string} id the session @param {Attachment[] | undefined} parts */
export const attachments = (id, parts) => !!parts?.length && h("div.attachments", parts.map((part) => attachment(id, part)));
