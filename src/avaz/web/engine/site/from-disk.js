// A classic script, as a browser runs no module in a page that was opened from disk. That page would stay blank.

if (location.protocol === "file:") {
  const command = "python -m http.server -b 127.0.0.1";
  document.body.style.cssText = "display: block; padding: 2rem; white-space: pre-line";
  document.body.textContent =
    `Bu site diskten açılamaz. Klasöründe şu komutu çalıştırıp yazdığı adresi açın:\n${command}\n\n` +
    `This site can't be opened from disk. Run this in its folder, and open the address that it prints:\n${command}`;
}
