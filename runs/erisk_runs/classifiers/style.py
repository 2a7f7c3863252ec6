"""How a post is written: its size, marks and classes of words, in English and Spanish."""

import re
import unicodedata
from collections import Counter

import numpy as np

from erisk_runs.support.arrays import Floats

MOST_CHARACTERS = 5000

_MARKS = {
    "characters": r"\S",
    "sentences": r"\w[.!?]+(?!\S)",
    "lines": r"\n+",
    "capitals": r"[A-Z]",
    "shouted words": r"\b[A-Z]{3,}\b",
    "long words": r"\w{8,}",
    "syllables": r"(?i)[aeiouy]+",
    "numbers": r"\d+",
    "commas": r"[,;:]",
    "exclamations": r"[!¡]",
    "questions": r"[?¿]",
    "ellipses": r"\.{3,}|…",
    "quotes": r'["“”«»]',
    "brackets": r"[()]",
    "stretched letters": r"(\w)\1{2,}",
    "masked words": r"\w[*$@#]+\w",
    "mentions": r"(?<!\w)@\w+|\[USER\]",
    "hashtags": r"(?<!\w)#\w+",
    "links": r"https?://\S+|\[URL\]",
    "emoji": r"[\U0001f300-\U0001faff\u2600-\u27bf]",
    "emoticons": r"[:;=]-?[()DPp](?!\w)",
    "laughter": r"(?i)\b(?:(?:[hj][aei]){2,}|lol|lmf?ao|xd)\b",
    "adverbs": r"(?i)\w\w(?:ly|mente)\b",
    "gerunds": r"(?i)\w\w(?:ing|ando|iendo)\b",
    "participles": r"(?i)\w\w(?:ed|[ai]d[oa]s?)\b",
}
_WORDS = {
    "I": "i me my mine myself yo mi mis conmigo",
    "we": "we us our ours ourselves nosotros nosotras nos nuestro nuestra",
    "you": "you your yours yourself u ur tu tus te ti usted ustedes vosotros vosotras",
    "she": "she her hers herself ella ellas",
    "he": "he him his himself",
    "they": "they them their theirs themselves ellos les",
    "articles": "a an the el la los las un una",
    "pointing": "this that these those este esta estos estas ese esa esos esas",
    "negation": "no not never nothing nobody none nor t cannot dont cant ni nunca nada nadie",
    "absolutes": "all always every everyone everything only todo toda todos todas siempre solo",
    "hedges": "maybe perhaps might probably seems guess quizas acaso parece creo",
    "duty": "should must need ought deserve deserves debe deben deberia deberian merece",
    "intensifiers": "very so really too totally such muy tan super demasiado",
    "causes": "because since therefore if porque pues entonces si",
    "contrasts": "but however although though yet pero aunque sino",
    "asking": "why what who how where when quien como donde cuando",
    "past": "was were had did ago yesterday era fue habia ayer",
    "future": "will ll gonna shall tomorrow sera voy manana",
    "women": "woman women girl girls female females lady ladies mujer mujeres chica chicas",
    "men": "man men boy boys male males guy guys hombre hombres chico chicos",
    "family": "wife husband mother father mom dad daughter son kids esposa marido madre padre hija",
    "body": "body face hair legs fat ugly hot sexy cuerpo cara pelo gorda fea guapa",
    "sex": "sex sexual rape porn pussy dick cock tits sexo violacion porno tetas",
    "swearing": "fuck fucking fucked shit damn ass hell mierda joder cono carajo",
    "insults": "bitch bitches whore whores slut sluts cunt stupid idiot dumb puta zorra idiota",
    "violence": "kill beat hit punch slap shoot die dead matar pegar golpear muerte",
    "joy": "good great love happy nice thanks best bueno buena amor feliz gracias mejor",
    "anger": "hate angry mad disgusting worst awful odio asco rabia peor",
    "sadness": "sad cry alone lonely hurt depressed afraid triste llorar sola dolor miedo",
}
_CLASSES = [words.split() for words in _WORDS.values()]

FEATURES = (*_MARKS, *_WORDS, "words", "distinct words", "letters a word")


def style_of(text: str) -> Floats:
    """The `FEATURES` of the start of a text, each as the logarithm of one more than its count."""
    text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", text[:MOST_CHARACTERS]))
    words = Counter(re.findall(r"\w+", text.lower()))
    letters = sum(len(word) * count for word, count in words.items())
    counts: list[float] = [len(re.findall(pattern, text)) for pattern in _MARKS.values()]
    counts += [sum(words[word] for word in members) for members in _CLASSES]
    return np.log1p([*counts, words.total(), len(words), letters / max(words.total(), 1)])
