"""What a credential is: by the name it goes under, by its place in a URL or a command, or by its own form.

Every pattern is bounded, or possessive and able to start only once in a run, so time is linear in the text.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, Literal, TypeAlias

from collector.common.redaction.context import NOT_PROSE, words

Span: TypeAlias = tuple[int, int]
Secret: TypeAlias = str | int
# A password may be any text and a key any one word. A token counts only if it looks made by a machine.
Role: TypeAlias = Literal["password", "key", "token", "authorization", "cookie"]

SECRET_PREFIX = (
    r"sk-(?:proj-|ant-|svcacct-|or-|lf-)?|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-"
    r"|AIza|ya29\.|hf_|gsk_|xai-|npm_|pypi-|shpat_|lsv2_|SG\.|AKIA|ASIA|eyJ|hv[sb]\.|dop_v1_|dckr_pat_|GOCSPX-|tvly-"
)
# Every name that has a role holds one of these, in some case.
NAME_CUES = (
    *("pass", "pw", "secret", "token", "key", "auth", "cookie", "credential", "sig", "sessid", "sessionid"),
    *("jwt", "bearer", "cvv", "cvc", "_pat", "kennwort", "wachtwoord", "senha", "contraseña", "пароль", "密码"),
)

# Names, as their words with spaces between.
_WHAT_A_KEY_OPENS = (
    "api|secret|access|private|auth|account|signing|encryption|master|licen[cs]e|subscription|app|application|client"
    "|consumer|shared|admin|service|role|functions|hmac|ssh|deploy"
)
_WHAT_A_TOKEN_OPENS = "api|auth|access|refresh|session|bearer|private|secret|security|bot|vault|deploy|csrf|xsrf"
_ORDINARY = re.compile(
    r"(?:^| )(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|delta|resume|idempotency|request"
    r"|dedupe?|sort|partition|primary|foreign|range|row|cache|public|publishable|pub|object|s 3|file|issue|project"
    r"|routing|lookup|host|site|socket|thought|method|function|prior|pre|payment|return|boarding"
    r") ?(?:token|key|signature|authorization|pass)s?$"
    r"|(?:^| )(?:(?:task|job|run|agent|crew|thread|conversation|message|item|record|order|entity|shard|hash) key"
    r"|(?:first|last|per|max) token)$|^(?:has|is|use|needs?|requires?|show|allow) "
)
_ROLES: dict[Role, re.Pattern[str]] = {
    "authorization": re.compile(r"authori[sz]ation(?: header)?$|(?:^| )(?:auth|authentication)(?: header)?$"),
    "cookie": re.compile(r"cookies?(?: header)?$"),
    "password": re.compile(
        r"(?:pass ?(?:word|wd|phrase|code)|secret|(?:^| )(?:cvv|cvc|pwd|senha)|requirepass"
        r"|(?:pass|kenn)wort|wachtwoord|de passe|contrase ñ a|пароль|密码"
        r"|(?:db|database|smtp|mail|admin|user|root|redis|mysql|pg|ftp|ssh|proxy|auth|store|key) ?(?:pass|pw)"
        r")(?: (?:\d|confirm|confirmation|hash|value|string))?$"
    ),
    "key": re.compile(
        rf"(?:(?:^| )(?:(?:{_WHAT_A_KEY_OPENS}) ?key|(?:{_WHAT_A_TOKEN_OPENS}) ?token)|apikey)"
        r"(?: (?:\d|base|value|data))?$"
    ),
    "token": re.compile(
        r"(?:token|. key|(?:^| )(?:pass|pw|pat|jwt|bearer|credentials?|secrets|passwords)|(?:api|access|secret) ?keys"
        r"|(?:api|access|auth) tokens|^x .*signature(?: \d+)?|sessid|^(?:j|asp net )?sessionid)(?: \d)?$"
    ),
}
# In capitals, a name may also say what it is first and whose it is after: API_KEY_PROD.
_VARIABLE_NAME = re.compile(
    r"(?:[A-Z\d_]*_)?(?:PASSWORD|SECRET|TOKEN|API_?KEY)_"
    r"(?!(?:\w*_)?(?:ID|NAME|UR[IL]|PATH|FILE|ARN|TYPE|ADDRESS|ENDPOINT|HEADER|VERSION|CHARS)$)[A-Z\d_]++|KEY|--key"
)
_IN_A_URL = "key|sig|signature|hmac|code|sid|session|ticket|otp|appid"
_SESSION_COOKIE = re.compile(r"sess|sid$|auth|token|jwt|csrf|xsrf|remember|login", re.IGNORECASE)
_COOKIE_OPTIONS = frozenset({"path", "domain", "expires", "max-age", "samesite", "priority", "name", "url"})

# Values.
_NOT_A_VALUE = re.compile(
    r"\$(?:[({].*|[A-Z_][A-Z_\d]*+|[a-z_]++|\d|env:\w++)|.{0,40}(?:\$\{|\{\{).*|\{[\w.\[\]'\"()]*+\}?|<[^>]*+>?"
    r"|%\w++%|%(?:\(\w++\))?[sr]|[\W_]*+|.{0,12}(?:\*{3}|\.{3}|…|•{3}).{0,6}|(?:[a-z]{2,4}[-_])?[xX]{3}[xX-]*+"
    r"|(?:~|\.\.?)?(?:/[a-z_.-][a-z\d_.-]*+)++/?|/(?:Users|home|tmp)/.*|[a-z]++://.*|0x[\da-fA-F]{40}"
    r"|(?i:\[?(?:redacted|filtered|hidden|masked|scrubbed)\b.*|(?:your|insert|enter|replace)[ _-].*|.*[ _-]here"
    r"|none|null|nil|undefined|true|false|yes|no|on|off|n/a|unknown|default|empty|required|optional|missing|invalid"
    r"|incorrect|expired|changed|reset|str|string|bytes|int|bool|boolean|text|any|object|password|secret|token|key)",
    re.DOTALL,
)
_RANDOM = re.compile(r"\d|[a-z][A-Z]|[A-Z]{8}|[a-z]{20}")  # what a hyphenated phrase such as sk-learn-pipeline lacks
_NUMBER = re.compile(r"\d{1,15}|\d++\.\d++")
_OPAQUE = re.compile(r"[\w.~+/=%:|!*$@#-]++", re.ASCII)
_PHRASE = re.compile(r"(?:[_./:-]*+(?:[A-Z]?[a-z]{2,15}+(?![a-z])|[A-Z]{2,12}+(?![A-Za-z])))++[_.-]?\d{0,4}")
_CODE = re.compile(r"[*&@!]{0,2}[A-Za-z_][\w.]*+(?:[(\[]|->|::|\?\.)|[(\[{]|[A-Za-z_]++(?:\.[A-Za-z_]++\d?)++$")
_WORDS = re.compile(r"[A-Za-z][a-z]++(?:[A-Z_][a-z]++)++|[A-Z]++(?:_[A-Z]++)++")
_VARIABLE = re.compile(r"(?i:pass(?:word|wd)?|pwd?|secret|token|key|auth|creds?)s?(?:_\w++|\d|Str|Field|Type)?$")

# `name`, what joins it to its value, and the value. A quote may be escaped, several times over.
_QUOTE = r"""\\{0,7}+["'`]"""
_COMMA = rf"{_QUOTE},\s{{0,40}}+"
_NAMED = re.compile(
    rf"(?i:{'|'.join(NAME_CUES)})[\w-]{{0,24}}+(?P<join>"
    rf"(?P<pair>(?:{_QUOTE})?,?\s{{1,40}}+(?:{_QUOTE})?|{_COMMA}{_QUOTE})[Vv]alue(?:{_QUOTE})? ?[:=] ?"
    rf"|(?:{_QUOTE}\]?|\*\*)?[ \t]{{0,24}}+(?:: ?[\w\[\]|. ]{{1,24}}?(?= = ))? ?(?P<sign>:=|=>|={{1,3}}|:(?!:))"
    rf"(?:(?<=:) [|>]-? {{0,8}}+\n {{1,40}}+)?(?:\*\*(?= ))?[ \t]{{0,24}}+(?:\[(?={_QUOTE}))?"
    rf"|(?P<encoded>%3[Dd])|(?P<tag>>)|(?P<comma>{_COMMA})|(?P<prose> is:? \**+)|(?P<space>[ \t]{{1,4}}+))"
)
_NAME_BACKWARDS = re.compile(r"(?:(?![\dA-F][23]%)[\w.-])++")
_WORD_BEFORE = re.compile(r"[A-Za-z]{2,12} $")
_QUOTED = re.compile(
    rf"[bfru]?(?P<quote>{_QUOTE})(?P<value>(?:(?!(?P=quote))(?:\\++.|[^\n\\]))*+)(?:(?P=quote)(?!\w)|$)"
)
_BETWEEN_STRINGS = re.compile(r"[\s,;)\]}]|[+.].*[+.]$")  # as after the colon of input("password: ")
_BARE = r"""(?:[^\s"'`\\<>;&,]|[;&,](?=\w)(?![\w .-]{1,40}+[=:]))"""
_BARE_START, _BARE_REST = re.compile(rf"{_BARE}{{1,200}}+"), re.compile(rf"{_BARE}*+")
_HEADER_VALUE = re.compile(rf"(?:[^\n\"'`\\]|(?<==){_QUOTE}[^\s\"'`\\]{{1,512}}+{_QUOTE}){{1,8192}}+")
_LINE_END = re.compile(r"[ \t]{0,40}+(?:\n|$|#|\\{0,7}+\"[,}\]])")
_SCHEME = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z-]{1,20}+(?:4-HMAC-SHA256)?) {1,4}+(?=\S)")
_KNOWN_SCHEMES = frozenset({"bearer", "basic", "token", "apikey", "api-key", "key", "bot", "ntlm", "negotiate"})
_WORD = re.compile(r"[^\s,;]*[^\s,;.)\]}]")
_PARAMETER = re.compile(rf"(?<![\w.$-])(?P<name>[\w.$-]++)=(?:{_QUOTE})?(?P<value>[^\s\"'`\\;,=][^\s\"'`\\;,]*+)")

# Places and forms that need no name.
_ESCAPE = re.compile(r"\\{1,8}+(?:[nrt]|u0026)|&amp;")
_PREFIXED = re.compile(
    rf"(?<![A-Za-z0-9_-])(?:{SECRET_PREFIX})(?P<body>[A-Za-z0-9_-]++(?:\.[A-Za-z0-9_-]{{8,}}+){{0,2}})"
)
_BEARER = re.compile(r"\b(?:[Bb]earer|Basic)(?: {1,4}|%20)(?P<value>[A-Za-z0-9._~+/-]{12,}+={0,2})")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,24}PRIVATE KEY[A-Z ]{0,8}-----(?P<body>(?:[^-]|-(?!-)){1,16000}+)")
_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{16,}+")
_URL = re.compile(r":\\{0,7}+/\\{0,7}+/(?:[^\s\"'`<>\\:]|:(?!\\{0,7}+/)|\\{1,7}+/)++")
_USERINFO = re.compile(r":[\\/]++(?P<user>[^/:@]{0,256}+)(?::(?!\d++[/?])(?P<password>[^/]{1,512}|[^@]{1,128}+))?@")
_QUERY = re.compile(rf"[?&#](?i:{_IN_A_URL})=(?P<value>[^&#;?()\[\],\s\"'`<>\\]++)")
_SECRET_PATH = re.compile(
    r"hooks?\b|webhookb2|/(?:reset|verify|confirm|invite|magic|password)|/bot\d++:", re.IGNORECASE
)
_SEGMENT = re.compile(r"(?<=[/:])(?!\d++\b)[\w-]{16,}+")
_GAP = rf"(?:{_COMMA}|[ =]{{1,4}}+)"
_ARGUMENT = rf"(?P<quote>{_QUOTE})?(?P<value>(?(quote)[^\n\"'`\\]|[^\s\"'`\\]){{1,256}}+)"


def _option(command: str, flag: str) -> str:
    """A command up to one of its flags. The search ends where the command does, or where it comes again."""
    return rf"{command}\b(?:(?!{command})[^\n|]|(?<=[\\,])\n|(?<=[\\,] )\n|(?<=\\  )\n){{0,2000}}?[\s\"']{flag}"


_PLACED = tuple(
    re.compile(place + _ARGUMENT)
    for place in (
        _option("curl", rf"(?:-[a-zA-Z]{{0,4}}u|--(?:proxy-)?user){_GAP}?(?:{_QUOTE})?[^\s:]{{0,128}}+:"),
        _option("(?:mysql(?:dump|admin)?|mariadb)", '-p(?!["\'],|\\\\+",)'),
        _option("(?:login|mongosh|mongodump|mongorestore)", rf"-p{_GAP}(?!-)"),
        _option("redis-cli", f"-a{_GAP}"),
        _option("sqlcmd", f"-P{_GAP}"),
        rf"sshpass{_GAP}(?:{_QUOTE})?-p{_GAP}?",
        rf"IDENTIFIED (?:WITH \w++ )?BY (?={_QUOTE})",
        rf"uth\\{{0,7}}+[\"']? ?[=:]? ?[(\[]{_QUOTE}[^\s\"']{{1,128}}{_COMMA}(?={_QUOTE})",  # auth=(user, password)
    )
)
_ENCLOSED = (
    re.compile(rf"echo (?:-n )?{_ARGUMENT}(?:{_QUOTE})? ?\|[^\n|]{{0,200}}?--password-stdin"),
    re.compile(r":(?P<value>[^\s:\"']{1,128}?)@tcp\("),
    re.compile(r"jdbc:oracle:\w++:\w++/(?P<value>[^\s@]{1,128}+)@"),
)
_COOKIE_FLAG = re.compile(_option("curl", f"-b{_GAP}") + _ARGUMENT)
_COOKIE_MAPPING = re.compile(rf"ookies(?:{_QUOTE})? ?[=:] ?\{{(?P<items>[^{{}}]{{1,4096}}+)")
_ITEM = re.compile(rf"{_QUOTE}(?P<name>[\w.$-]++){_QUOTE}: ?{_QUOTE}(?P<value>[^\s\"'`\\]++)")
_ANY_PREFIX = re.compile(rf"(?:{SECRET_PREFIX})[\w-]{{16}}")
_ANY_CUE = re.compile(
    "|".join(cue for cue in NAME_CUES if cue != "token")
    + r"|token(?!s\b.{0,4}: ?\d)|basic[ %]|curl|mysql|mariadb|login|mongo|redis-cli|sqlcmd|identified|jdbc:|@tcp"
    + rf"|(?:[?&#;]|u0026)(?:{_IN_A_URL})="
    + r"|:\\{0,7}+/\\{0,7}+/"
)


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role | None:
    """What kind of credential a field, header, flag or variable of this name holds, if any."""
    spaced = " ".join(words(name[-100:]))
    if _ORDINARY.search(spaced):
        return None
    otherwise: Role | None = "token" if _VARIABLE_NAME.fullmatch(name[-100:]) else None
    return next((role for role, ending in _ROLES.items() if ending.search(spaced)), otherwise)


def is_credential(path: Sequence[str], value: object) -> bool:
    """Whether the value at a path of keys is a credential, going by its name and surroundings.

    It may have parts that are no secret, such as "Bearer ". `find_credentials(value, name_at(path))` leaves them out.
    """
    if isinstance(value, bool) or not isinstance(value, str | int):
        return False
    text = str(value)
    return any(_secret_parts(role_of(name_at(path)), text, 0, len(text)))


def name_at(path: Sequence[str]) -> str:
    """The name that says most about a value: its own key, unless it is one of several cookies or secrets."""
    name = path[-1] if path else ""
    if len(path) < 2 or role_of(name):
        return name
    parent = words(path[-2][-100:])[-1:]
    if parent in (("cookie",), ("cookies",)) and name.lower() not in _COOKIE_OPTIONS:
        return "session token" if _SESSION_COOKIE.search(name) else "token"
    if parent in (("secrets",), ("credentials",), ("auth",), ("headers",), ("params",), ("query",)):
        return "token" if parent == ("secrets",) or name.lower() in ("key", "sig", "signature") else name
    return path[-2] if name in ("value", "default") and role_of(path[-2]) else name


def may_hold(text: str) -> bool:
    """A quick test that rules out most texts that hold no credential."""
    return bool(_ANY_CUE.search(text.lower()) or _ANY_PREFIX.search(text))


def list_credentials(value: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """The secret parts at any depth of parsed JSON."""
    found: dict[Secret, str] = {}
    replace_credentials(value, lambda secret: found.setdefault(secret, str(secret)), path)
    return iter(found.values())


def replace_credentials(value: Any, replace: Callable[[Secret], Any], path: tuple[str, ...] = ()) -> Any:
    """A copy of a text or of parsed JSON, with each secret part replaced. A pair or a flag may be what names it."""
    if isinstance(value, dict):
        label = next((value[key] for key in ("name", "key", "Name", "Key", "header") if key in value), None)
        names = dict.fromkeys(("value", "Value", "values"), label) if isinstance(label, str) else {}
        return {k: replace_credentials(item, replace, (*path[-1:], names.get(k, str(k)))) for k, item in value.items()}
    if isinstance(value, list):
        beside = _named_by_neighbours(value, name_at(path))
        return [
            _spliced(item, beside[at], replace) if at in beside else replace_credentials(item, replace, path)
            for at, item in enumerate(value)
        ]
    if isinstance(value, str):
        return _spliced(value, find_credentials(value, name_at(path)), replace)
    return replace(value) if is_credential(path, value) else value


def _named_by_neighbours(items: list[Any], name: str) -> dict[int, list[Span]]:
    """By index, the secret parts in a pair or in a command's arguments, found by writing them out as a list."""
    if not all(isinstance(item, str) for item in items) or not (len(items) == 2 or any(i[:1] == "-" for i in items)):
        return {}
    opening = f'"{name[-100:]}": ["'
    starts = list(accumulate((len(item) + len('", "') for item in items), initial=len(opening)))
    written = opening + '", "'.join(item.replace('"', "'") for item in items) + '"]'
    found: dict[int, list[Span]] = {}
    for start, end in find_credentials(written):
        if 0 <= (at := bisect_right(starts, start) - 1) < len(items):
            found.setdefault(at, []).append((start - starts[at], min(end - starts[at], len(items[at]))))
    return {at: list(_merged([*spans, *find_credentials(items[at], name)])) for at, spans in found.items()}


def _spliced(text: str, spans: Iterable[Span], replace: Callable[[Secret], Any]) -> str:
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], replace(text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])


def find_credentials(text: str, key: str = "") -> Iterator[Span]:
    """Where the secret parts of a text are, in order and without overlaps. `key` names the field that holds it."""
    found = []
    if may_hold(text):
        plain = _ESCAPE.sub(_blank, text)
        found = [*_formed(plain), *_in_urls(plain), *_in_commands(plain), *_named(plain)]
    if key and not (found and "PRIVATE KEY" in text):
        found += _secret_parts(role_of(key), text, 0, len(text))
    return _merged(found)


def _merged(spans: list[Span]) -> Iterator[Span]:
    done = 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if end > max(start, done):
            yield max(start, done), end
            done = end


def _blank(escape: re.Match[str]) -> str:
    """What an escape stands for, padded so that positions stay the same."""
    return {"n": "\n", "r": " ", "t": " "}.get(escape[0][-1], "&").rjust(len(escape[0]))


def _is_value(value: str) -> bool:
    return not _NOT_A_VALUE.fullmatch(value[:300])


def _is_opaque(value: str, shortest: int = 10) -> bool:
    """Whether it looks made by a machine, where a name or a word would be made by a person."""
    if len(value) < shortest or not _OPAQUE.fullmatch(value) or _PHRASE.fullmatch(value[:300]):
        return False
    return bool(_RANDOM.search(value)) and _is_value(value) and not _NUMBER.fullmatch(value)


def _secret_parts(role: Role | None, text: str, start: int, end: int) -> Iterator[Span]:
    """Of a value whose name gives it a role."""
    if role is None:
        return
    value = text[start:end].strip()
    start = text.index(value, start)
    end = start + len(value)
    scheme = _SCHEME.match(text, start, end)
    known = bool(scheme and scheme["scheme"].lower() in _KNOWN_SCHEMES)
    if role == "cookie":
        yield from _parameters(text, start, end) if "=" in value.rstrip("=") else [(start, end)] * _is_opaque(value)
    elif role == "password":
        if _is_value(value) and not (" " in value and "password" in value.lower()):
            yield start, end
    elif role == "authorization" or known:
        start = scheme.end() if scheme else start
        if word := _WORD.match(text, start, end):
            if _PARAMETER.match(word[0]):
                yield from _parameters(text, start, end)
            elif _is_opaque(word[0], 8) or (
                known and _is_value(word[0]) and (word.end() == end or NOT_PROSE.search(word[0]))
            ):
                yield word.span()
    elif _is_opaque(value) or (role == "key" and len(value) > 3 and " " not in value and _is_value(value)):
        yield start, end


def _parameters(text: str, start: int, end: int, form: re.Pattern[str] = _PARAMETER) -> Iterator[Span]:
    """Of the `name=value` pairs in a cookie or a signed header, those that are more than a preference."""
    for pair in form.finditer(text, start, end):
        name, value = pair["name"], pair["value"]
        named = _SESSION_COOKIE.search(name) and len(value) > 3 and _is_value(value)
        if name.lower() not in _COOKIE_OPTIONS and (named or _is_opaque(value)):
            yield pair.span("value")


def _formed(text: str) -> Iterator[Span]:
    for match in _PREFIXED.finditer(text):
        if len(match["body"]) >= 16 and _RANDOM.search(match["body"]):
            yield match.span()
    for match in _BEARER.finditer(text):
        if _RANDOM.search(value := match["value"].rstrip(".")) and _is_value(value):
            yield match.start("value"), match.start("value") + len(value)
    for match in _PRIVATE_KEY.finditer(text):
        yield from (line.span() for line in _KEY_LINE.finditer(text, *match.span("body")))


def _in_urls(text: str) -> Iterator[Span]:
    for pair in _QUERY.finditer(text):
        if _is_opaque(value := pair["value"].rstrip("."), 12):
            yield pair.start("value"), pair.start("value") + len(value)
    for url in _URL.finditer(text):
        start, end = url.span()
        if userinfo := _USERINFO.match(text, start, end):
            if _is_value(userinfo["password"] or "") and userinfo["password"] != "x-oauth-basic":
                yield userinfo.span("password")
            elif _is_opaque(userinfo["user"], 16):
                yield userinfo.span("user")
        path_end = start + len(url[0].partition("?")[0])
        if cue := _SECRET_PATH.search(text, start, path_end):
            yield from (part.span() for part in _SEGMENT.finditer(text, cue.end(), path_end) if _is_opaque(part[0]))


def _in_commands(text: str) -> Iterator[Span]:
    for pattern in (*_PLACED, *_ENCLOSED):
        yield from (match.span("value") for match in pattern.finditer(text) if _is_value(match["value"]))
    for match in _COOKIE_FLAG.finditer(text):
        yield from _parameters(text, *match.span("value"))
    for jar in _COOKIE_MAPPING.finditer(text):
        yield from _parameters(text, *jar.span("items"), _ITEM)


def _named(text: str) -> Iterator[Span]:
    done = 0
    for match in _NAMED.finditer(text):
        end = match.start("join")
        if end < done:
            continue
        lead = text[max(end - 120, 0) : end]
        backwards = _NAME_BACKWARDS.match(lead[::-1])
        name = backwards[0][::-1] if backwards else ""
        role = role_of(name) or _role_with_word_before(name, lead[: -len(name)])
        if not role or (name.lower() == "pass" and not match["sign"]):  # the verb
            continue
        before = lead[: -len(name)]
        if role in ("authorization", "cookie") and not _QUOTED.match(text, match.end()):
            value = _HEADER_VALUE.match(text, match.end()) if match["sign"] or name[0] == "-" else None
            spans = list(_secret_parts(role, text, *value.span())) if value else []
            done = value.end() if value and len(value[0]) > 500 else done
        else:
            span = _quoted_value(match, name, before) or _bare_value(match, role, name, before)
            spans = list(_secret_parts(role, text, *span)) if span else []
        yield from spans
        done = max(done, spans[-1][1] if spans else 0)


def _role_with_word_before(name: str, before: str) -> Role | None:
    """Prose writes "API key" as two words."""
    word = _WORD_BEFORE.search(before[-13:])
    role = role_of(word[0] + name) if word else None
    return role if role in ("key", "password") else None


def _quoted_value(match: re.Match[str], name: str, before: str) -> Span | None:
    text = match.string
    quoted = _QUOTED.match(text, match.end())
    if not quoted or _BETWEEN_STRINGS.match(value := quoted["value"]) or words(value[:100]) == words(name):
        return None
    if name.startswith("-"):
        return None if value.startswith("-") else quoted.span("value")
    if match["comma"]:
        # Two items make a pair. More are a list of names.
        paired = before.rstrip("\\\"'bu \n").endswith(("[", "(")) and text[quoted.end() :][:40].lstrip()[:1] in (
            "]",
            ")",
        )
        if not paired or (_PHRASE.fullmatch(value[:300]) and not value[-1].isdecimal() and "-" not in name):
            return None
    elif match["space"] and not (name.isupper() or NOT_PROSE.search(value)):
        return None
    return quoted.span("value")


def _bare_value(match: re.Match[str], role: Role, name: str, before: str) -> Span | None:
    """Without quotes, a value has to be told from code and from prose."""
    text, start = match.string, match.end()
    if match["comma"] or _QUOTED.match(text, start) or not (bare := _BARE_START.match(text, start)):
        return None
    value, in_url = bare[0], before.endswith(("?", "&", "#"))
    if in_url or match["encoded"] or role != "password":
        value = re.split("%26" if match["encoded"] else "[;&,#]", value)[0]
    cut = len(value) < 200
    value = value.rstrip(".:?*)]}") if cut else value
    end = start + len(value)
    if not _is_value(value) or _CODE.match(value) or words(value) == words(name):
        return None
    after, line = text[end : end + 2], before.rpartition("\n")[2]
    if name.startswith("-") and not match["sign"]:
        accepted = value[0] != "-" and not (value.isupper() and _VARIABLE.search(value))
        accepted &= bool(NOT_PROSE.search(value) or len(value) > 5 or _LINE_END.match(text, end))
    elif match["tag"]:
        accepted = after == "</"
    elif match["space"]:
        accepted = _is_opaque(value, 8 if role == "password" else 16)
    elif match["join"] == "=" and not (line.rstrip().endswith(("(", ",")) or after[:1] in (",", ")")):
        accepted = name.isupper() or not _is_variable(value) or in_url or before.endswith(";")
    elif _is_variable(value) and not (name.isupper() and match["sign"] == ":"):
        accepted = False
    elif match["pair"] or (match["sign"] == ":" and not line.strip(" \t-") and _LINE_END.match(text, end)):
        accepted = True  # a line of YAML
    else:
        accepted = bool(NOT_PROSE.search(value)) and bool(match["prose"] or not _WORDS.fullmatch(value))
    if not accepted:
        return None
    rest = None if cut else _BARE_REST.match(text, end)
    return start, rest.end() if rest else end


def _is_variable(value: str) -> bool:
    return bool(value.isidentifier() and _PHRASE.fullmatch(value) and _VARIABLE.search(value))
