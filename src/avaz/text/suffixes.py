def attach(word: str, suffix: str) -> str:
    return word + suffix
