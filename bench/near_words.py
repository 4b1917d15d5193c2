"""Makes the table of near words that the ranker ships with. It needs `torch` and `transformers`.

    python bench/near_words.py CHECKOUTS

The checkouts give only the vocabulary of code. No query or label is read.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

import freshdex
from freshdex import languages
from freshdex.core.terms import STOP_WORDS, terms, words_except
from freshdex.languages.roles import role_of

MODEL = "sentence-transformers/all-mpnet-base-v2"
LEAST_REPOSITORIES = 3  # a word that fewer use is one project's own
NEIGHBOURS = 30
LEAST_COSINE = 0.15
TABLE = Path(freshdex.__file__).parent / "queries/search/near_words.npz"


def is_word(text):
    return len(text) >= 3 and text.isascii() and text.isalpha() and text.islower() and text not in STOP_WORDS


def code_words(checkouts):
    """For each stem that several programs use, its commonest spelling."""
    words_of = words_except(())
    spellings, repositories = Counter(), Counter()
    for checkout in sorted(checkouts.iterdir()):
        used = Counter()
        for file in checkout.rglob("*"):
            path = file.relative_to(checkout).as_posix()
            language = languages.language_of(path)
            if file.is_file() and role_of(path, language, languages.kind_of(path, language)) == "code":
                used.update(set(words_of(file.read_bytes())))
        words = {word: count for word, count in used.items() if is_word(word)}
        spellings.update(words)
        repositories.update(set(map(terms, words)))

    common = {}
    for word in sorted(spellings, key=lambda word: (-spellings[word], word)):
        if repositories[terms(word)] >= LEAST_REPOSITORIES:
            common.setdefault(terms(word), word)
    return common


@torch.inference_mode()
def embed(words, tokenizer):
    model, vectors = AutoModel.from_pretrained(MODEL), {}
    by_length = sorted(words, key=lambda word: len(tokenizer.tokenize(word)))
    for start in range(0, len(words), 256):
        batch = by_length[start : start + 256]
        inputs = tokenizer(batch, padding=True, return_tensors="pt")
        sums = (model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1)
        vectors.update(zip(batch, sums.numpy(), strict=True))
    return np.array([vectors[word] for word in words])


def normalised(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def whitened(vectors):
    """Damps the few directions that all single words share, which would make common words near to everything."""
    centred = normalised(vectors) - normalised(vectors).mean(0)
    variances, directions = np.linalg.eigh(np.cov(centred.T))
    return normalised(centred @ directions * (variances + 0.1 * variances.mean()) ** -0.25).astype(np.float32)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", type=Path)
    spelling = code_words(parser.parse_args().checkouts)
    code_stems = len(spelling)

    # People ask with words that no program holds. The model's own vocabulary has the common ones.
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    for word in filter(is_word, sorted(tokenizer.vocab, key=tokenizer.vocab.get)):
        spelling.setdefault(terms(word), word)

    vectors = whitened(embed(list(spelling.values()), tokenizer))
    cosines = vectors @ vectors[:code_stems].T
    np.fill_diagonal(cosines, 0)
    neighbours = np.argsort(-cosines, axis=1)[:, :NEIGHBOURS]
    nearest = np.take_along_axis(cosines, neighbours, axis=1)
    is_near = nearest >= LEAST_COSINE
    np.savez_compressed(
        TABLE,
        words=np.frombuffer(" ".join(spelling).encode(), np.uint8),
        neighbours=(neighbours * is_near).astype(np.uint16),
        cosines=np.rint(nearest * is_near * 100).astype(np.uint8),
    )
    print(f"{len(spelling):,} stems, of which {code_stems:,} are of code: {TABLE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
