"""A short novel whose every sentence is different, so that a lost, doubled or moved one shows."""

import random

TITLE = "Kıyıdaki Ev"
AUTHOR = "Deneme Yazarı"
CHAPTERS = ("Birinci Bölüm", "İkinci Bölüm", "Üçüncü Bölüm")
SCENE_BREAK = "* * *"

_WHO = ["Yaşlı balıkçı", "Genç öğretmen", "Kasabanın eczacısı", "Komşunun kızı", "İstasyon şefi", "Fırıncının çırağı"]
_WHEN = ["sabah erkenden", "öğleden sonra", "gün batarken", "yağmur dinince", "gece yarısına doğru", "ertesi gün"]
_WHERE = ["iskelenin ucunda", "kütüphanenin önünde", "değirmenin arkasında", "çınarın gölgesinde", "çarşının içinde"]
_HOW = ["hiç konuşmadan", "gülümseyerek", "düşünceli düşünceli", "kimseye görünmeden", "sabırsızlanarak"]
_WHAT = ["mektubu okudu", "vapuru bekledi", "çayını yudumladı", "şapkasını düzeltti", "karşılaştıklarını hatırladı"]


def sentences(count, seed=0):
    """There are 4,500 of them; then they repeat in another order."""
    every = [f"{a} {b} {c} {d} {e}." for a in _WHO for b in _WHEN for c in _WHERE for d in _HOW for e in _WHAT]
    chance = random.Random(seed)
    return [each for _ in range(count // len(every) + 1) for each in chance.sample(every, len(every))][:count]


def novel(paragraphs=4, titles=CHAPTERS, seed=0):
    """Each chapter's title and paragraphs, with a scene break in the middle."""
    chance = random.Random(seed)
    supply = iter(sentences(5 * paragraphs * len(titles), seed))
    chapters = {}
    for title in titles:
        body = [" ".join(next(supply) for _ in range(chance.randint(1, 5))) for _ in range(paragraphs)]
        chapters[title] = [*body[: paragraphs // 2], SCENE_BREAK, *body[paragraphs // 2 :]] if paragraphs > 1 else body
    return chapters


def as_markdown(chapters):
    body = "".join(f"# {title}\n\n" + "\n\n".join(paragraphs) + "\n\n" for title, paragraphs in chapters.items())
    return f"---\ntitle: {TITLE}\nauthor: {AUTHOR}\n---\n\n{body}"
