// What the browser remembers. Where storage is forbidden or full, the page works and forgets.

/** @typedef {"localStorage" | "sessionStorage"} Shelf */

const PREFIX = "avaz.1."; // the number is the version of what is stored

/**
 * @param {Shelf} shelf
 * @param {string} name
 */
export function recall(shelf, name) {
  try {
    return window[shelf].getItem(PREFIX + name);
  } catch {
    return null;
  }
}

/**
 * @param {Shelf} shelf
 * @param {string} name
 * @param {string} value
 * @returns {boolean} Whether it was kept.
 */
export function keep(shelf, name, value) {
  try {
    window[shelf].setItem(PREFIX + name, value);
    return true;
  } catch {
    return false;
  }
}
