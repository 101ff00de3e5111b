// Submits owners' forms with fetch, so that a failed request is reported on the page and can be retried,
// and solves the sign-in challenge. The server deduplicates submissions, with or without this script.
//
// On success the page navigates to the form's `data-next`, or else to its action. A form with `data-navigate`
// is submitted natively, since its response is a document or a cross-site redirect.

const REQUEST_TIMEOUT_MS = 15_000;
const MAX_CHALLENGES = 5;
const HASH_BATCH_SIZE = 256;

/** @type {WeakSet<HTMLFormElement>} */
const pendingForms = new WeakSet();
/** Aborted by the next submission, which supersedes a challenge that is being solved. */
let solverController = new AbortController();

/**
 * @param {HTMLFormElement} form
 * @param {"alert" | "status"} role
 * @param {string} text
 */
function showMessage(form, role, text) {
  document.querySelector(".form-status")?.remove();
  const className = `note form-status${role === "alert" ? " bad" : ""}`;
  const note = Object.assign(document.createElement("p"), { className, role, textContent: text });
  (form.querySelector("h1") ?? form).after(note);
  note.scrollIntoView({ block: "nearest" });
}

/**
 * Finds a string that starts with `prefix` and whose SHA-256 has `difficulty` leading zero bits.
 * @param {string} prefix
 * @param {number} difficulty
 * @param {AbortSignal} signal
 */
async function solveChallenge(prefix, difficulty, signal) {
  const encoder = new TextEncoder();
  // A random initial counter prevents two browsers with the same challenge from finding the same proof.
  for (let counter = crypto.getRandomValues(new Uint32Array(1))[0]; ; counter += HASH_BATCH_SIZE) {
    const proofs = Array.from({ length: HASH_BATCH_SIZE }, (_, index) => `${prefix}${counter + index}`);
    const hashes = await Promise.all(proofs.map((proof) => crypto.subtle.digest("SHA-256", encoder.encode(proof))));
    const index = hashes.findIndex((hash) => new DataView(hash).getBigUint64(0) >> BigInt(64 - difficulty) === 0n);
    // Yields to the event loop, so that the page stays responsive.
    if (counter % (HASH_BATCH_SIZE * 16) < HASH_BATCH_SIZE) await new Promise((resolve) => setTimeout(resolve));
    signal.throwIfAborted();
    if (index >= 0) return proofs[index];
  }
}

/**
 * Returns the `main` element of a rejection, or null on success. Throws if the outcome is unknown.
 * @param {HTMLFormElement} form
 * @param {URLSearchParams} body
 */
async function postForm(form, body) {
  pendingForms.add(form);
  try {
    const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
    const response = await fetch(form.action, { method: "POST", body, redirect: "manual", signal });
    if (response.type === "opaqueredirect") return null;
    const main = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main#main");
    if (!main || response.status >= 500) throw new Error(`unexpected HTTP status ${response.status}`);
    return main;
  } finally {
    pendingForms.delete(form);
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} submitter
 * @param {AbortSignal} signal
 */
async function submitForm(form, submitter, signal) {
  const body = new URLSearchParams([...new FormData(form, submitter)].map(([name, value]) => [name, String(value)]));
  let rejection = await postForm(form, body);
  for (let count = 0; rejection && count < MAX_CHALLENGES; count++) {
    const { challenge, difficulty } = rejection.querySelector("form")?.dataset ?? {};
    if (!challenge || !isSecureContext) break;
    showMessage(form, "status", "There have been many sign-in attempts. Your browser is doing a computation first…");
    body.set("proof", await solveChallenge(challenge, Number(difficulty), signal));
    rejection = await postForm(form, body);
  }
  if (!rejection) return location.assign(form.dataset.next ?? form.action);
  document.querySelector("main")?.replaceWith(rejection);
  /** @type {HTMLElement | null} */ (rejection.querySelector("[autofocus]"))?.focus();
  rejection.querySelector("[role=alert]")?.scrollIntoView({ block: "nearest" });
}

// The second click of a double click can be dispatched on the next page, where the button under the pointer may
// belong to another row or have the opposite effect.
document.addEventListener("click", (event) => {
  const isSubmitButton = event.target instanceof HTMLButtonElement && event.target.type === "submit";
  if (isSubmitButton && event.detail > 1) event.preventDefault();
});

document.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.hasAttribute("data-navigate")) return;
  event.preventDefault();
  if (pendingForms.has(form)) return;
  solverController.abort();
  solverController = new AbortController();
  const { signal } = solverController;
  document.querySelector(".form-status")?.remove();
  try {
    await submitForm(form, event.submitter, signal);
  } catch (error) {
    if (error === signal.reason) return;
    const action = event.submitter?.textContent ?? "The request";
    showMessage(form, "alert", `${action} failed: the server did not confirm it. It is safe to try again.`);
  }
});
