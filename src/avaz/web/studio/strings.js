// Everything that the page says, in Turkish and English.

import { keep, recall } from "./store.js";

export const SAMPLE = `Merhaba! Ben avaz. Sayıları, tarihleri ve kısaltmaları sizin okuduğunuz gibi okurum.

Vapur 15 Ekim 2026 Perşembe günü saat 14:30'da kalkıyor. Bilet 27,50 TL, hava 21 °C. Dr. Ayşe sizi 3. iskelede bekliyor.`;

const tr = {
  title: "avaz · Türkçe seslendirme",
  tagline: "Yazın, Türkçe dinleyin.",
  otherLanguage: "English",
  darkTheme: "Koyu görünüm",
  text: "Metin",
  placeholder: "Buraya yazın ya da bir metin dosyası bırakın…",
  open: "Dosya aç",
  edit: "Düzenle",
  drop: "Dosyayı buraya bırakın",
  writingHint: "Yazın ya da bir metin dosyası bırakın. Dinlemek için: Ctrl + Enter.",
  listeningHint: "Bir sözcüğe tıklayın, oradan okusun. Ok tuşları gezer, Enter düzeltir, Esc metne döner.",
  writingHintTouch: "Yazın, yapıştırın ya da bir dosya açın.",
  listeningHintTouch: "Bir sözcüğe dokunun, oradan okusun.",
  settings: "Ses ayarları",
  voice: "Ses",
  speed: "Hız",
  seed: "Tohum",
  anotherTake: "Başka bir tohumla oku",
  readings: "Nasıl okunacak",
  asWritten: "Her şey yazıldığı gibi okunacak.",
  noText: "Sayıların, tarihlerin ve kısaltmaların okunuşu burada görünür.",
  noReadings: "Okunuşlar şu anda alınamıyor.",
  doubtful: "denetleyin",
  more: "Daha çok göster",
  correctWord: "Okunuşu düzelt",
  corrections: "Düzeltmeleriniz",
  saveLexicon: "Sözlüğü indir",
  written: "Yazılışı",
  spoken: "Okunuşu",
  correctionHint: "Söylendiği gibi, Türkçe harflerle yazın. Düzeltme bütün metinlerde geçerli olur.",
  notKept: "Tarayıcı düzeltmeleri saklayamadı. Yitirmemek için sözlüğü indirin.",
  save: "Kaydet",
  cancel: "Vazgeç",
  remove: "Sil",
  close: "Kapat",
  server: "Bu ses yapay zekâyla üretilir. Metniniz yalnızca bu sayfanın sunucusuna gider.",
  device: "Bu ses yapay zekâyla üretilir. Metniniz bu cihazdan çıkmaz.",
  player: "Oynatıcı",
  listen: "Dinle",
  pause: "Duraklat",
  resume: "Sürdür",
  position: "Konum",
  download: "İndir",
  audio: "Ses",
  subtitles: "Altyazı",
  loading: "Ses yükleniyor…",
  preparing: "Dosya hazırlanıyor…",
  opened: "{} açıldı.",
  undo: "Geri al",
  retry: "Yeniden dene",
  keyTitle: "Bu sunucu anahtar istiyor",
  key: "API anahtarı",
  keyHint: "Sunucuyu kuran kişiden alabilirsiniz. Yalnızca bu sekme açıkken saklanır.",
  wrongKey: "Sunucu bu anahtarı kabul etmedi.",
  connect: "Bağlan",
  empty: "Okunacak bir şey yok. Birkaç sözcük yazın.",
  tooLong: "Metin çok uzun: en çok {} karakter olabilir. Kısaltın ya da uzun metinler için “avaz book” komutunu kullanın.",
  notText: "{} bir metin dosyası değil. Düz metin (.txt) olarak kaydedip yeniden deneyin.",
  keyTrouble: "Sunucu bir API anahtarı istiyor.",
  busyTrouble: "Sunucu şu anda dolu. Birkaç saniye sonra yeniden deneyin.",
  unreachableTrouble: "Bağlantı kurulamadı. Ağı ve sunucuyu denetleyip yeniden deneyin.",
  inputTrouble: "İstek kabul edilmedi.",
  failedTrouble: "Ses üretilemedi.",
};

/** @type {typeof tr} */
const en = {
  title: "avaz · Turkish speech",
  tagline: "Turkish, read aloud.",
  otherLanguage: "Türkçe",
  darkTheme: "Dark theme",
  text: "Text",
  placeholder: "Write Turkish here, or drop a text file…",
  open: "Open a file",
  edit: "Edit",
  drop: "Drop the file here",
  writingHint: "Write, or drop a text file. To listen: Ctrl + Enter.",
  listeningHint: "Click a word to hear it from there. Arrow keys move, Enter corrects, Esc edits.",
  writingHintTouch: "Write, paste or open a file.",
  listeningHintTouch: "Tap a word to hear it from there.",
  settings: "Voice settings",
  voice: "Voice",
  speed: "Speed",
  seed: "Seed",
  anotherTake: "Try another seed",
  readings: "How it will be read",
  asWritten: "Everything will be read as it is written.",
  noText: "The readings of numbers, dates and abbreviations will show here.",
  noReadings: "The readings can't be fetched just now.",
  doubtful: "check this",
  more: "Show more",
  correctWord: "Correct a word",
  corrections: "Your corrections",
  saveLexicon: "Save lexicon",
  written: "Written",
  spoken: "Spoken",
  correctionHint: "Spell it as it sounds, in Turkish letters. It applies to every text.",
  notKept: "The browser could not store your corrections. Save the lexicon to keep them.",
  save: "Save",
  cancel: "Cancel",
  remove: "Remove",
  close: "Close",
  server: "This voice is AI-generated. Your text goes only to this page's server.",
  device: "This voice is AI-generated. Your text never leaves this device.",
  player: "Player",
  listen: "Listen",
  pause: "Pause",
  resume: "Resume",
  position: "Position",
  download: "Download",
  audio: "Audio",
  subtitles: "Subtitles",
  loading: "Loading the voice…",
  preparing: "Preparing the file…",
  opened: "Opened {}.",
  undo: "Undo",
  retry: "Try again",
  keyTitle: "This server needs a key",
  key: "API key",
  keyHint: "Whoever runs the server has it. It is kept only while this tab is open.",
  wrongKey: "The server did not accept that key.",
  connect: "Connect",
  empty: "There is nothing to say. Write a few words.",
  tooLong: "The text is too long: the most is {} characters. Shorten it, or use the “avaz book” command for long texts.",
  notText: "{} is not a text file. Save it as plain text (.txt) and try again.",
  keyTrouble: "The server needs an API key.",
  busyTrouble: "The server is busy. Try again in a few seconds.",
  unreachableTrouble: "There is no connection. Check the network and the server, and try again.",
  inputTrouble: "The request was refused.",
  failedTrouble: "The speech could not be made.",
};

/** @typedef {keyof typeof tr} Phrase */

const preferred = recall("localStorage", "language") ?? navigator.languages.find((tag) => /^(tr|en)\b/.test(tag));
export let language = preferred?.startsWith("tr") ? "tr" : "en";

/**
 * @param {Phrase} phrase
 * @param {string} [value] Takes the place of `{}`.
 */
export function say(phrase, value = "") {
  return (language === "tr" ? tr : en)[phrase].replace("{}", () => value);
}

export function switchLanguage() {
  language = language === "tr" ? "en" : "tr";
  keep("localStorage", "language", language);
}

export function wordPage() {
  document.documentElement.lang = language;
  document.title = say("title");
  for (const element of document.querySelectorAll("[data-say]")) {
    element.textContent = say(/** @type {Phrase} */ (element.getAttribute("data-say")));
  }
  for (const element of document.querySelectorAll("[data-name]")) {
    element.ariaLabel = say(/** @type {Phrase} */ (element.getAttribute("data-name")));
    if (element instanceof HTMLButtonElement) element.title = element.ariaLabel;
  }
  document.body.classList.add("worded");
}
