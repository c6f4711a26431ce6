"""Ordinary Turkish, for benchmarks and for checking a voice."""

from itertools import cycle, islice

SENTENCE = "15 Ekim 2026 Çarşamba günü saat 14:30'da, 1.250.000 TL tutarındaki ödemeniz hesabınıza yatırılacak."
SHORT = "Merhaba, size nasıl yardımcı olabilirim?"
WORD = "Evet."
SENTENCES = (
    "Sabah erkenden kalkıp sahile indik, deniz çarşaf gibiydi.",
    "Siparişiniz yarın öğleden sonra kapınıza teslim edilecek.",
    "Lütfen hatta kalın.",
    "Kasabanın tek fırını, kış boyunca sabahın dördünde ışıklarını yakar ve sokağı taze ekmek kokusuyla doldururdu.",
    "Randevunuzu değiştirmek ister misiniz?",
    "Uzmanlar, düzenli yürüyüşün kalp sağlığı için en kolay ve en ucuz yol olduğunu söylüyor.",
    "Salondaki ışıkları kapattım.",
    "Tren istasyona yaklaşırken yolcular ayağa kalktı, bavullarını indirdi ve kapıların önünde sessizce bekledi.",
    "Kartınızın son kullanma tarihi bu ay doluyor.",
    "Yağmur dinince çocuklar bahçeye koştu.",
    "Toplantıya katılamayanlar için kısa bir özet hazırlayıp akşama kadar herkese göndereceğim.",
    "Başka bir isteğiniz var mı?",
    "Dedem bu hikayeyi her anlatışında sonunu biraz değiştirir, biz de hiç bozmadan dinlerdik.",
    "Hava bugün parçalı bulutlu, akşam saatlerinde hafif yağış bekleniyor.",
    "Şifrenizi kimseyle paylaşmayın.",
    "Kütüphanenin üst katındaki pencereden bütün liman, vapurlar ve karşı kıyının tepeleri görünüyordu.",
)


def sentences(count: int) -> list[str]:
    """About four seconds of speech each, on average."""
    return list(islice(cycle(SENTENCES), count))


def prose(seconds: float) -> str:
    """One text that takes about this long to say."""
    return " ".join(sentences(max(1, round(seconds / 4))))
