// Serves the page's own files when the host is out of reach, and adds the headers that WASM threads need.
// The engine keeps the voice and the runtimes itself.

/**
 * `avaz export --site` fills this in: each file's integrity, by path.
 * @type {{version: string, files: Record<string, string>}}
 */
const PAGE = { version: "", files: {} };

const PATIENCE_MS = 3000;
const RETRY_MS = 30_000;
const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const site = worker.registration.scope;
const cachePrefix = `avaz-page ${site} `;
const cacheName = cachePrefix + PAGE.version;

let silentUntil = 0;

worker.addEventListener("install", (event) => {
  worker.skipWaiting();
  // An update takes over only with all its files in hand. A first visit can't wait: its page is about to reload.
  if (worker.registration.active) event.waitUntil(keepFiles());
});

worker.addEventListener("activate", (event) => event.waitUntil(dropOlderFiles().catch(() => {})));

worker.addEventListener("message", (event) => {
  const reply = () => event.ports[0]?.postMessage("done");
  event.waitUntil(keepFiles().then(reply, reply));
});

worker.addEventListener("fetch", (event) => {
  const { request } = event;
  const path = request.url.split(/[?#]/)[0].slice(site.length).replace(/^index\.html$/, "");
  if (request.method === "GET" && request.url.startsWith(site) && Object.hasOwn(PAGE.files, path)) {
    event.respondWith(hostedOrKept(request, site + path).then(isolated));
  }
});

async function keepFiles() {
  const cache = await caches.open(cacheName);
  const keeping = Object.entries(PAGE.files).map(async ([path, integrity]) => {
    if (!(await cache.match(site + path))) await cache.add(new Request(site + path, { integrity, cache: "no-cache" }));
  });
  await Promise.all(keeping);
}

async function dropOlderFiles() {
  for (const name of await caches.keys()) {
    if (name.startsWith(cachePrefix) && name !== cacheName) await caches.delete(name);
  }
}

/**
 * @param {Request} request
 * @param {string} key
 */
async function hostedOrKept(request, key) {
  const kept = await caches.match(key, { cacheName, ignoreVary: true }).catch(() => undefined);
  if (kept && Date.now() < silentUntil) return kept;
  const hosted = fetch(request, { cache: "no-cache" });
  if (!kept) return hosted;
  /** @type {Response | "silent" | undefined} */
  const response = await Promise.race([
    hosted.catch(() => undefined),
    new Promise((resolve) => setTimeout(resolve, PATIENCE_MS, "silent")),
  ]);
  if (response === "silent") silentUntil = Date.now() + RETRY_MS; // or each file would wait in its turn
  return response instanceof Response && response.status < 500 ? response : kept;
}

/** @param {Response} response */
function isolated(response) {
  if (response.type === "opaqueredirect") return response;
  const headers = new Headers(response.headers);
  headers.set("Cross-Origin-Opener-Policy", "same-origin");
  headers.set("Cross-Origin-Embedder-Policy", "require-corp");
  return new Response(response.body, { status: response.status, headers });
}
