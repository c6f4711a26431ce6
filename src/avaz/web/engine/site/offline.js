// The page's side of the service worker. Without one, the site still speaks: online, and on one thread.

import { attempt } from "../store.js";

const RELOADED = "avaz-reloaded-for-threads";
const PATIENCE_MS = 5000;

let edited = false;
addEventListener("input", () => (edited = true), { capture: true, once: true });

/**
 * On a first visit this reloads the page, as only a page that came through the worker may use threads.
 * @param {URL} site
 */
export async function startServiceWorker(site) {
  const registration = await attempt(async () => {
    const registering = navigator.serviceWorker.register(new URL("service-worker.js", site));
    if (navigator.serviceWorker.controller) return void attempt(() => registering); // it fails when offline
    return withinPatience(registering.then(activated));
  });
  const worker = registration?.active ?? (await attempt(() => navigator.serviceWorker.controller));
  if (worker && (await attempt(mayReload))) {
    location.reload();
    await new Promise((resolve) => setTimeout(resolve, PATIENCE_MS)); // start no download meanwhile
  }
  return worker;
}

/**
 * Resolves once the page's own files are kept, or can't be.
 * @param {ServiceWorker} worker
 */
export function keepPageOffline(worker) {
  const { port1, port2 } = new MessageChannel();
  worker.postMessage("keep", [port2]);
  return withinPatience(new Promise((resolve) => (port1.onmessage = resolve)));
}

function mayReload() {
  if (crossOriginIsolated) return sessionStorage.removeItem(RELOADED);
  if (edited || top !== self || sessionStorage.getItem(RELOADED)) return false;
  sessionStorage.setItem(RELOADED, "yes");
  return true;
}

/**
 * Not `serviceWorker.ready`, which another site's worker on the same host would satisfy.
 * @param {ServiceWorkerRegistration} registration
 * @returns {Promise<ServiceWorkerRegistration>}
 */
function activated(registration) {
  return new Promise((resolve) => {
    if (registration.active) resolve(registration);
    (registration.installing ?? registration.waiting)?.addEventListener("statechange", () => {
      if (registration.active) resolve(registration);
    });
  });
}

/**
 * @template T
 * @param {Promise<T>} work
 * @returns {Promise<T | undefined>}
 */
function withinPatience(work) {
  return Promise.race([work, new Promise((resolve) => setTimeout(resolve, PATIENCE_MS))]);
}
