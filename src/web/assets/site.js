// Progressive enhancements for all pages: copy buttons, and lists that refresh periodically.

const REFRESH_INTERVAL_MS = 4000;
const FETCH_TIMEOUT_MS = 8000;

/** @param {Element} snippet */
function addCopyButton(snippet) {
  const text = snippet.textContent ?? "";
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Copy" });
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Copy failed";
    }
  });
  button.addEventListener("blur", () => {
    button.textContent = "Copy";
  });
  snippet.append(button);
}

/** @returns {Promise<Element | null>} the page's current `[data-refresh]` element, or null on any failure */
async function fetchRegion() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
    return new DOMParser().parseFromString(await response.text(), "text/html").querySelector("[data-refresh]");
  } catch {
    return null;
  }
}

/**
 * Replaces the children of `region`, and moves the focus to the new copy of the link that had it.
 * @param {Element} region
 * @param {Element} newRegion
 */
function replaceRegion(region, newRegion) {
  const focusedHref = region.querySelector("a:focus")?.getAttribute("href");
  region.replaceChildren(...newRegion.childNodes);
  const links = [...region.querySelectorAll("a")];
  links.find((link) => link.getAttribute("href") === focusedHref)?.focus({ preventScroll: true });
}

/**
 * Refreshes `region` while the page is visible, and displays a notice when a refresh fails.
 * @param {Element} region
 */
function startRefreshing(region) {
  const notice = Object.assign(document.createElement("p"), { className: "note bad", role: "alert" });
  let updateTime = new Date();
  let isFetching = false;

  async function refreshRegion() {
    if (document.hidden || isFetching) return;
    isFetching = true;
    const newRegion = await fetchRegion();
    isFetching = false;
    if (newRegion) {
      updateTime = new Date();
      notice.remove();
      if (!newRegion.isEqualNode(region)) replaceRegion(region, newRegion);
    } else if (!notice.isConnected) {
      notice.textContent = `Not updated since ${updateTime.toLocaleTimeString()}: the server is unavailable. Retrying.`;
      region.before(notice);
      for (const badge of region.querySelectorAll(".badge.active, .badge.waiting")) badge.remove();
    }
  }

  setInterval(refreshRegion, REFRESH_INTERVAL_MS);
  document.addEventListener("visibilitychange", refreshRegion);
}

document.querySelectorAll("[data-copy]").forEach(addCopyButton);
document.querySelectorAll("[data-refresh]").forEach(startRefreshing);
