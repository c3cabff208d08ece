"""Find credentials. One never varies, so no model can tell it from a constant.

The patterns read a line and its shape alike. In a shape a run of digits is one character, so no
pattern counts on a secret's exact length.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from string import ascii_lowercase, ascii_uppercase

from nulog_model.text.common_words import is_ordinary
from nulog_model.text.shape import NUMBER

# What stands in for hidden text, perhaps with a pseudonym after it. It is a parameter too.
MARK = "REDACTED"
Span = tuple[int, int]

# These announce a secret even in a sentence. The others need `=` or `:` after them.
_NOUNS = (
    r"pass(?:word|wd|phrase|code)|secret|token|bearer"
    r"|(?:api|access|secret|private|license|signing|encryption|master|account|client"
    r"|ssh|auth|shared|session|app|hmac|aes)[-_. ]?key"
)
# What may follow such a word in a key, unless it only describes the secret, as in `secretName`.
_SUFFIX = (
    r"(?![-_.]?(?:file|path|name|ref|id|type|len|min|max|policy|count|expir|auth|enc[or]|[sy]\b|ar))"
    r"(?:[-_]?[a-z]{1,12}(?:_[a-z]{1,12})?)"
)
_KEYS = (
    rf"(?:(?:password|secret){_SUFFIX}|{_NOUNS}|credentials?|authorization|cookies?|signature|pwd"
    r"|session[-_]?id|密码|口令|(?:(?<![a-z])|(?<=db)|(?-i:(?<=[a-z])(?=[A-Z])))"
    rf"(?:pass|pw|psk|pin|otp|auth|sig|jwt|sas|creds))(?:[-_]?[\d{NUMBER}]{{1,2}})?"
)
_QUOTED = (
    r'\\"(?P<escaped>(?:[^\\]|\\(?!"))*+)'
    r'|"(?P<double>(?:[^"\\]|\\.)*+)'
    r"|'(?P<single>(?:[^'\\]|\\.|'')*+)"
    r"|`(?P<ticked>[^`]*+)|\$\w{0,16}\$(?P<dollars>[^$]++)(?=\$)"
)
# A bare value may hold any mark. It ends at a space, the next pair, or the marks before a space.
_BARE = (
    r"(?P<bare>(?:[^\s.,;:&)\]}>\"'\\]++"
    r"|(?![,;&]\\?\"?[\w.-]{1,40}\\?\"?[=:]|\\?[\"'][,})\]]|\\n)[.,;:&)\]}>\"'\\]{1,8}+(?!\s|$))++)"
)
_VALUE = rf"(?:[bu]?(?:{_QUOTED})|{_BARE})"
_ASSIGNS = r"\\?[\"']?\]?\s{0,32}+(?:=>|:=|[=:：]) *+(?:\[(?=[\"'A-Z]))?"
_SCHEME = r"(?:basic|bearer|token|negotiate|ntlm|apikey|ssws|splunk) +"
_NO_SCHEME = rf"(?!\[?{_SCHEME})"
# The first characters of the kinds of token that gitleaks 8.30 knows by them.
_PREFIXES = """
    AKIA ASIA ABIA ACCA ABSK AIza LTAI AKCp cmVmd EZAK EZTK EAAA sq0atp- AGE-SECRET-KEY- ops_eyJ
    gh[pousr]_ github_pat_ gl(?:pat|rt|dt|ft|ptt|cbt|imt|oas|soat|agent|ffct)- glc_ glsa_ hf_
    api_org_ npm_ pypi- rubygems_ CLOJARS_ xox[abeoprs][-.] xapp- sk-(?:ant|proj|svcacct|admin)-
    [sr]k_(?:test|live|prod)_ SG[.] hv[sb][.] do[opr]_v1_ dp[.]pt[.] dt0c01[.] sha256~ pplx- pul-
    pnu_ ntn_ rdme_ lin_api_ PMAK- HRKU- shp(?:at|ca|pa|ss)_ shippo_ sgp_ sntry[su]_ xkeysib-
    pscale_(?:tkn|oauth|pw)_ duffel_ fo1_ fm[12][ar]?_ fio-u- FLWSECK p8e- tk-us- eyJ ZXlK
""".split()
_TOKEN_CHARACTER = rf"[\w{NUMBER}+/=~-]"
_SHORTEST_RUN = 24
_RUN = re.compile(rf"[A-Za-z0-9{NUMBER}+/]{{{_SHORTEST_RUN},}}+={{0,2}}")
# Shows in a third of the time that a text has no run. `NUMBER` is encoded as "?".
_IN_RUN = bytes(bytes([byte]).isalnum() or byte in b"+/?" for byte in range(256))

# What may stand between a command and its option.
_OPTIONS = r"(?: [^\n]{0,200}?)?"
_COOKIES = r"(?:[^\s=;\"']{1,64}+=[^\s;\"'\\]*+(?:; ?(?=[^\s=;]{1,64}=))?)++"
_PLAIN_KEY = rf"[\"_-](?:{_KEYS})|(?:{_KEYS})(?=\\?[\"']|：|:\S)"

# Wherever one of these matches, its last group is a secret.
_ANNOUNCED = [
    rf"(?i:(?:{_KEYS})\\?[\"']?\]?\s{{0,32}}+(?:=>?|:=)"
    rf"(?:[ \t]{{1,32}}+(?!\S{{1,40}}=))?{_NO_SCHEME}){_VALUE}",
    rf"(?i:(?:{_PLAIN_KEY}){_ASSIGNS}{_NO_SCHEME}){_VALUE}",
    rf"(?i:(?:{_KEYS}){_ASSIGNS}\\?[\"']?{_SCHEME}){_VALUE}",
    r"(?i:authorization\W{1,5}(?:digest|oauth|aws\S{1,32}) +)([^\n]*[^\s\"'}\]])",
    rf"(?i:cookies?{_ASSIGNS})\\?[\"']?({_COOKIES})",
    rf"(?i:<[\w:-]{{0,40}}?(?:{_NOUNS})>)([^<]++)(?=</)",
    # JSON: a list or an object of secrets, and a pair that is spelled out.
    rf'(?i:{_KEYS})\\?": ?([\[{{](?:[^\[\]{{}}]++|[\[{{][^\[\]{{}}]*+[\]}}])*+[\]}}])',
    rf"(?i:(?:{_KEYS})\\?[\"']?,? ?\\?[\"']?value\\?[\"']?[=:] ?){_VALUE}",
    # SQL, and any other quoted value.
    rf"(?i:(?:{_NOUNS})(?: is| was)?[ (])(?:{_QUOTED})",
    # An option on a command line.
    rf"(?<![\w-])--?[\w.-]{{0,40}}?(?i:{_KEYS})(?:\\?[\"'], ?| ++)(?!\\?[\"']?-){_VALUE}",
]
# These are tried only if a line holds the text before them, which is quicker to look for.
_PLACED = [
    ("identified ", rf"(?i:identified (?:with \w+ )?(?:by|as) )(?:{_QUOTED})"),
    ("identified by", rf"IDENTIFIED BY (?!PASSWORD |[\"']){_BARE}"),
    (" -p", rf"\b(?:mysql|mariadb)[\w-]{{0,16}}{_OPTIONS} -p{_VALUE}"),
    (
        " -p",
        rf"\b(?:sshpass|mongo\w*+|(?:docker|podman|registry|az|oc) login){_OPTIONS} -p ?{_VALUE}",
    ),
    (" -", rf"\b(?:redis-cli{_OPTIONS} -a|ldap\w++{_OPTIONS} -w) {_VALUE}"),
    ("-u", r"(?<!\S)(?:-[uU] ?|--(?:proxy-)?user[ =])[\"']?[^\s:]{0,64}:([^\s\"']++)"),
    ("://", rf"://[^\s:/@]{{0,64}}:(?![\d{NUMBER}]{{1,5}}/)([^\s\"']{{1,200}})@"),
    ("@", r"\w:([^\s:/]{1,200})@(?:tcp|unix)\("),
    (
        "hook",
        r"(?:hooks\.slack\.com/\w+|webhook\.office\.com/\w+|discord\.com/api/webhooks)/([^\s\"']++)",
    ),
]
_FORMS = [
    (
        "",
        rf"(?<![\w{NUMBER}-])((?:{'|'.join(_PREFIXES)})"
        rf"(?=(?:{_TOKEN_CHARACTER}|\.){{16}}|\S{{0,16}}{NUMBER})"
        rf"(?=[a-z_.-]{{0,64}}+[A-Z0-9{NUMBER}]|[a-z]{{20}})"
        rf"{_TOKEN_CHARACTER}++(?:\.{_TOKEN_CHARACTER}++)*+)",
    ),
    (
        "-----begin",
        r"-----BEGIN[ A-Z]{0,32}PRIVATE KEY(?: BLOCK)?-----\s*+((?:[^-]|-(?!----))*[^\s-])",
    ),
    # The last line of a key that came one line a message.
    ("=", rf"\A([A-Za-z0-9{NUMBER}+/]{{6,76}}={{1,2}})\Z"),
    (MARK.lower(), rf"({MARK}(?:-(?:[0-9a-f]{{16}}|{NUMBER}))?)"),
]
_FLAGS = re.ASCII | re.DOTALL
_AFTER_KEY = [re.compile(pattern, _FLAGS) for pattern in _ANNOUNCED]
_BY_HINT = [(hint, re.compile(pattern, _FLAGS)) for hint, pattern in _PLACED + _FORMS]
# After these the sentence may as well go on: "password expired", "bad token: not found".
_DOUBTFUL = re.compile(
    rf"(?i:(?:{_KEYS}): ++|(?:{_NOUNS})(?:(?: was| is)? (?:set|changed|reset) to"
    rf"|(?: for(?: user)? \S{{1,64}}?)?(?: is:?| was|:))? ++)(?={_VALUE})",
    re.ASCII,
)
_FAVOURITES = frozenset("admin root guest password secret test master default postgres".split())
# Said of credentials, though too rare elsewhere to be common words.
_TOPICAL = frozenset("weak strength complexity renewal introspection issuance leak history".split())
_NO_VALUES = frozenset("true false null none nil <nil <*".split())
# `str.lower` can change a text's length.
_TO_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
_SECRET_KEY = re.compile(rf"(?:{_KEYS})$", re.IGNORECASE)
# The patterns for keys are slow to search with, so they are tried only where this finds a key.
_STEMS = (
    "pass cred auth sess sig pw psk pin otp jwt sas cookie 密码 口令 secret token bearer".split()
)
_KEY_START = re.compile("|".join([_NOUNS, *_STEMS]))
# All that it finds lies this near to one of these, which are far quicker to look for.
_KEY_HINTS, _HINT_REACH = [*_STEMS, "key"], 12
_KEY = re.compile(rf"(?:{_KEYS})(?![a-z])", re.IGNORECASE | re.ASCII)
_NAME_BEFORE = re.compile(r"(?:<[\w:-]{0,40}|-[\w.-]{0,41})$", re.ASCII)


def find_credentials(text: str) -> list[Span]:
    """In order, and apart."""
    return merged(_candidates(text))


def announces_credential(key: str) -> bool:
    return _SECRET_KEY.search(key[-48:]) is not None


def redact(text: str) -> str:
    return replaced(text, find_credentials(text), lambda _: MARK)


def merged(spans: Iterable[Span]) -> list[Span]:
    apart: list[Span] = []
    for start, end in sorted(spans):
        if apart and start < apart[-1][1]:
            first, last = apart.pop()
            start, end = first, max(end, last)
        apart.append((start, end))
    return apart


def replaced(text: str, spans: Iterable[Span], stand_in: Callable[[str], str]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in spans:
        pieces += text[done:start], stand_in(text[start:end])
        done = end
    return "".join(pieces) + text[done:]


def _candidates(text: str) -> Iterator[Span]:
    if len(lowered := text.lower()) != len(text):
        lowered = text.translate(_TO_LOWER)
    starts = sorted(_key_starts(text, lowered))
    sure = [pattern.finditer(text) for hint, pattern in _BY_HINT if hint in lowered]
    announced = [_matches(pattern, text, starts) for pattern in _AFTER_KEY] if starts else []
    for found in chain(*sure, *announced):
        value = found[found.lastindex or 0]
        if value.strip() and value.lower() not in _NO_VALUES:
            yield found.span(found.lastindex or 0)
    for found in _matches(_DOUBTFUL, text, starts) if starts else ():
        if _could_be_secret(found[found.lastindex or 0]):
            yield found.span(found.lastindex or 0)
    may_have_run = b"\1" * _SHORTEST_RUN in text.encode("ascii", "replace").translate(_IN_RUN)
    for found in _RUN.finditer(text) if may_have_run else ():
        run = found[0][:256]
        if not (run.islower() or run.isupper()) and _looks_random(run):
            yield found.span()


def _key_starts(text: str, lowered: str) -> set[int]:
    """Each key's start, the mark before it, and the start of an option or tag that ends in it."""
    starts: set[int] = set()
    if not (hints := [hint for hint in _KEY_HINTS if hint in lowered]):
        return starts
    first, last = min(map(lowered.find, hints)), max(map(lowered.rfind, hints))
    near = _KEY_START.finditer(lowered, first - _HINT_REACH, last + _HINT_REACH)
    for start in map(re.Match.start, near):
        if _KEY.match(text, start):
            name = _NAME_BEFORE.search(text, max(start - 42, 0), start)
            starts |= {start, max(start - 1, 0), name.start() if name else start}
    return starts


def _matches(pattern: re.Pattern[str], text: str, starts: list[int]) -> Iterator[re.Match[str]]:
    done = 0
    for start in starts:
        if start >= done and (found := pattern.match(text, start)):
            done = found.end()
            yield found


def _could_be_secret(value: str) -> bool:
    if value.lower() in _FAVOURITES | _TOPICAL:
        return value.lower() in _FAVOURITES
    # A word in another script cannot be judged, and passwords are seldom typed in one.
    words = re.split(r"[-'/]", value.strip("([{<!?"))
    is_prose = all(word.isalpha() and (min(word) > "\u036f" or is_ordinary(word)) for word in words)
    # In "token id=7" the next word is a key.
    return len(value) > 2 and not is_prose and not re.match(r"[a-z_]++[=:][^=]", value)


def _looks_random(run: str) -> bool:
    """In a name like `getUserByTagId`, few characters are of another kind than the one before."""
    kinds = [2 if letter.isupper() else int(letter.islower()) for letter in run if letter != "/"]
    changes = sum(before != kind and (before, kind) != (2, 1) for before, kind in pairwise(kinds))
    return (
        {1, 2} <= set(kinds)
        and changes > len(run) * (0.3 if 0 in kinds else 0.4)
        and (kinds.count(2) / len(kinds) > 0.2)
    )
