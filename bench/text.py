"""Speed of the text reader: python -m bench.text [--quick]. Exits with 1 if a target is missed."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from avaz.text import Reader

CASES = Path(__file__).parents[1] / "tests" / "text" / "cases.jsonl"
PROSE = (
    "Yaşlı adam sabah erkenden kalktı, pencereyi açtı ve İstanbul'un sisli sokaklarına uzun uzun baktı. "
    '"Bugün 3 mektup yazmalıyım," diye düşündü. Çayını içerken kapı çalındı; gelen, komşunun küçük kızıydı.\n\n'
)
FIRST_CALL = """import time; start = time.perf_counter()
from avaz.text import normalize
normalize("15 Ekim 2026 Çarşamba günü saat 14:30'da, 1.250.000 TL tutarındaki ödemeniz hesabınıza yatırılacak.")
print(time.perf_counter() - start)"""


def seconds(text: str) -> float:
    start = time.perf_counter()
    reader = Reader()
    reader.feed(text)
    reader.close()
    while reader.next_piece():
        pass
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=10)
    parser.add_argument("--quick", action="store_const", const=0.2, dest="megabytes", help="the same on 0.2 MB")
    size = int(parser.parse_args().megabytes * 1e6)

    cold = min(float(subprocess.check_output([sys.executable, "-c", FIRST_CALL])) for _ in range(5))
    print(f"import and first sentence: {cold * 1e3:.0f} ms")
    sentences = [json.loads(line)["written"] for line in CASES.read_text(encoding="utf-8").splitlines()]
    sentence = statistics.median(min(seconds(text) for _ in range(5)) for text in sentences) * 1e6
    print(f"median sentence: {sentence:.0f} µs (target 300)")
    word = seconds(PROSE * 1000) / len(PROSE.split()) * 1e3
    print(f"prose: {word:.1f} µs a word (target 20)")
    met = sentence <= 300 and word <= 20
    for name, unit in {"prose": PROSE, "digits": "7", "dots": ".", "brackets": "([", "letters": "a"}.items():
        small, large = (seconds(unit * (length // len(unit))) for length in (size // 10, size))
        print(f"{name}: {large:.1f} s for {size / 1e6:g} MB, {large / small:.1f} times a tenth of it (target 15)")
        met &= large / small <= 15
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
