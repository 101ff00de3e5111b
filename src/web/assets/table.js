// Streams updates of an open table, and controls the replay of a closed one. The server renders every fragment.

const PLAYBACK_INTERVAL_MS = 900;
const RETRY_DELAY_MS = 3000;
const FETCH_TIMEOUT_MS = 8000;
/** More than two of the server's heartbeat intervals. */
const STREAM_TIMEOUT_MS = 12000;

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
const getElementById = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {ParentNode} parent
 * @param {string} selector
 * @returns {HTMLElement}
 */
const getElement = (parent, selector) => /** @type {HTMLElement} */ (parent.querySelector(selector));

const fragment = getElement(document, ".scene");
const eventLog = getElement(fragment, ".story ol");
const latestButton = Object.assign(document.createElement("button"), {
  type: "button",
  className: "primary",
  textContent: "Show the latest",
});
/** @type {HTMLElement | null} The newest event log, deferred while the displayed one is scrolled back. */
let pendingEventLog = null;

/** @returns {boolean} The list is reversed, so its `scrollTop` is 0 at the newest line and negative above it. */
const isScrolledBack = () => eventLog.scrollTop < -8;

function showLatestEvents() {
  if (pendingEventLog) eventLog.replaceChildren(...pendingEventLog.childNodes);
  pendingEventLog = null;
  eventLog.scrollTop = 0;
  latestButton.remove();
}

/**
 * Displays a table fragment. The event log is not replaced while it is scrolled back.
 * @param {string} html
 * @returns {boolean} false if `html` is not a table fragment
 */
function showFragment(html) {
  const newFragment = new DOMParser().parseFromString(html, "text/html").querySelector(".scene");
  if (!(newFragment instanceof HTMLElement)) return false;
  if (newFragment.dataset.version === fragment.dataset.version) return true;
  Object.assign(fragment.dataset, newFragment.dataset);
  getElement(fragment, ".stage").replaceWith(getElement(newFragment, ".stage"));
  pendingEventLog = getElement(newFragment, ".story ol");
  getElementById("announcer").textContent = pendingEventLog.querySelector("li:not(.round)")?.textContent ?? "";
  if (isScrolledBack()) eventLog.after(latestButton);
  else showLatestEvents();
  return true;
}

/**
 * @param {string} query
 * @returns {Promise<string>} empty on any failure
 */
async function fetchFragment(query) {
  try {
    const signal = AbortSignal.timeout(FETCH_TIMEOUT_MS);
    const response = await fetch(`${location.pathname}/scene${query}`, { signal });
    return response.ok ? await response.text() : "";
  } catch {
    return "";
  }
}

/** @param {string} message empty to hide the alert */
function showError(message) {
  const alert = getElementById("failure");
  if (alert.textContent !== message) alert.textContent = message;
  alert.hidden = !message;
}

/**
 * @param {string} label
 * @param {string} className
 */
function showStatus(label, className) {
  const badge = getElementById("status");
  if (badge.textContent !== label) badge.textContent = label;
  badge.className = `badge ${className}`;
}

function subscribeToTable() {
  /** @type {EventSource | undefined} */
  let stream;
  let timer = 0;
  /** Identifies the current connection attempt, so that a superseded poll has no effect. */
  let attemptId = 0;

  function showConnected() {
    showError("");
    if (fragment.dataset.status === "waiting") showStatus("Waiting", "waiting");
    else if (fragment.dataset.status === "active") showStatus("Live", "active");
    else showStatus("Closed", "");
  }

  function showDisconnected() {
    if (fragment.dataset.status !== "closed") showStatus("Disconnected", "disconnected");
    showError(`The server is unavailable, so this is the table at version ${fragment.dataset.version}. Retrying.`);
  }

  function closeStream() {
    stream?.close();
    clearTimeout(timer);
    attemptId += 1;
  }

  /** Fetches the fragment after a stream fails or ends. While the server's stream limit is reached, this polls. */
  async function pollFragment() {
    closeStream();
    const pollId = attemptId;
    const html = await fetchFragment("");
    if (pollId !== attemptId) return;
    timer = setTimeout(openStream, RETRY_DELAY_MS);
    if (!showFragment(html)) return showDisconnected();
    showConnected();
    // The page of a closed table has the replay and the seed. This response confirms that the page is ready.
    if (fragment.dataset.status === "closed") {
      closeStream();
      location.reload();
    }
  }

  function restartStreamTimeout() {
    clearTimeout(timer);
    timer = setTimeout(() => {
      showDisconnected();
      pollFragment();
    }, STREAM_TIMEOUT_MS);
  }

  function openStream() {
    closeStream();
    // Browsers limit the connections per host, so a hidden tab closes its stream.
    if (document.hidden) return showStatus("Snapshot", "");
    stream = new EventSource(`${location.pathname}/live`);
    restartStreamTimeout();
    stream.addEventListener("heartbeat", restartStreamTimeout);
    stream.addEventListener("error", pollFragment);
    stream.addEventListener("message", (event) => {
      restartStreamTimeout();
      if (showFragment(event.data)) showConnected();
    });
  }

  document.addEventListener("visibilitychange", openStream);
  openStream();
}

function initializeReplay() {
  const slider = /** @type {HTMLInputElement} */ (getElementById("at"));
  const playButton = /** @type {HTMLButtonElement} */ (getElementById("play"));
  const lastVersion = Number(slider.max);
  /** @returns {number} */
  const getDisplayedVersion = () => Number(fragment.dataset.version);
  /** The most recently requested version. The controls reflect the displayed version. */
  let targetVersion = getDisplayedVersion();
  let timer = 0;
  let isFetching = false;

  function updateControls() {
    const version = getDisplayedVersion();
    slider.valueAsNumber = version;
    getElementById("back").setAttribute("href", `?at=${version - 1}`);
    getElementById("forward").setAttribute("href", `?at=${version + 1}`);
    history.replaceState(null, "", `?at=${version}`);
    document.getElementById("invalid-version")?.remove();
    if (version === lastVersion) pausePlayback();
  }

  /**
   * Fetches one fragment at a time, until `targetVersion` is displayed or a fetch fails.
   * @param {number} version
   * @returns {Promise<void>}
   */
  async function seekToVersion(version) {
    targetVersion = Math.min(Math.max(version, 1), lastVersion);
    if (isFetching) return;
    isFetching = true;
    let errorMessage = "";
    while (targetVersion !== getDisplayedVersion()) {
      const requestedVersion = targetVersion;
      if (!showFragment(await fetchFragment(`?at=${requestedVersion}`)) || getDisplayedVersion() !== requestedVersion) {
        targetVersion = getDisplayedVersion();
        errorMessage = `Version ${requestedVersion} could not be loaded. The table is still at version ${targetVersion}.`;
        pausePlayback();
      }
      if (!timer) showLatestEvents();
    }
    isFetching = false;
    showError(errorMessage);
    updateControls();
  }

  function pausePlayback() {
    clearInterval(timer);
    timer = 0;
    playButton.textContent = "Play";
  }

  /**
   * @param {Event} event
   * @param {number} version
   */
  function stepToVersion(event, version) {
    event.preventDefault();
    pausePlayback();
    seekToVersion(version);
  }

  playButton.disabled = false;
  playButton.addEventListener("click", () => {
    if (timer) return pausePlayback();
    timer = setInterval(() => isFetching || seekToVersion(targetVersion + 1), PLAYBACK_INTERVAL_MS);
    playButton.textContent = "Pause";
    if (targetVersion === lastVersion) seekToVersion(1);
  });
  slider.addEventListener("input", (event) => stepToVersion(event, slider.valueAsNumber));
  getElementById("back").addEventListener("click", (event) => stepToVersion(event, targetVersion - 1));
  getElementById("forward").addEventListener("click", (event) => stepToVersion(event, targetVersion + 1));
  document.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "ArrowLeft") stepToVersion(event, targetVersion - 1);
    if (event.key === "ArrowRight") stepToVersion(event, targetVersion + 1);
  });
}

latestButton.addEventListener("click", showLatestEvents);
eventLog.addEventListener("scroll", () => {
  if (pendingEventLog && !isScrolledBack()) showLatestEvents();
});

if (document.getElementById("replay")) initializeReplay();
else if (fragment.dataset.status !== "closed") subscribeToTable();
