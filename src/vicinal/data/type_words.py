"""What the names of columns and files say about the types of nodes."""

from collections.abc import Iterable

from vicinal.data.table import name_words

ID_WORDS = {"id", "ids", "uuid", "guid", "key", "index", "idx", "unnamed"}
END_WORDS = [
    ("source", "target"), ("source", "destination"), ("src", "dst"), ("src", "dest"),
    ("src", "tgt"), ("from", "to"), ("sender", "receiver"), ("sender", "recipient"),
    ("origin", "destination"), ("head", "tail"), ("start", "end"), ("citing", "cited"),
    ("payer", "payee"), ("follower", "followee"), ("parent", "child"),
    ("u", "v"), ("1", "2"), ("a", "b"),
]  # fmt: skip
NODE_WORDS = {*ID_WORDS, "node", "vertex"} - {"unnamed", "index"}
_ROLES = {
    *(word for pair in END_WORDS for word in pair), *NODE_WORDS,
    "column", "name", "no", "number", "code", "friend", "neighbour", "neighbor", "contact", "other",
    "partner", "peer", "home", "away", "left", "right", "followed", "following", "i", "j", "x", "y",
}  # fmt: skip
_FAMILIES = [
    "user customer client member person people author actor director student patient reader viewer "
    "listener visitor shopper buyer reviewer rater employee player uid",
    "item product movie film book isbn song track album article sku asin game video pin paper post "
    "course recipe job app show anime iid",
    "subject tag category genre topic keyword term field venue conference journal",
    "company organisation organization store shop merchant restaurant business hotel place",
    "playlist board basket order session collection",
    "artist band",
    "drug compound",
    "disease symptom",
    "gene protein",
]


def stem(name: str) -> str:
    """`userId`, `source_user` and `User 2` all give `user`; `source` and `node_id` give nothing."""
    return " ".join(word for word in name_words(name) if not (word in _ROLES or word.isdigit()))


def _plurals(word: str) -> set[str]:
    return {word, f"{word}s", f"{word}es", f"{word[:-1]}ies"}


def same_word(a: str, b: str) -> bool:
    return bool(a and b) and (a in _plurals(b) or b in _plurals(a))


def matching(name: str, types: Iterable[str]) -> str | None:
    """The one type that a name means, or else that one of its words means."""
    types = list(types)
    for words in ([name], name.split()):
        found = [
            own
            for own in types
            if any(same_word(word, spelt) for word in words for spelt in (own, stem(own)))
        ]
        if len(found) == 1:
            return name if name in types else found[0]
    return name if name in types else None


def family(name: str) -> int | None:
    """Names of different families, such as `user` and `movie`, never mean one type. People are 0."""
    words = name.split()[-1:]
    found = (i for i, own in enumerate(_FAMILIES) for word in words if matching(word, own.split()))
    return next(found, None)


def unlike(a: str, b: str) -> bool:
    families = family(a), family(b)
    return None not in families and families[0] != families[1]
