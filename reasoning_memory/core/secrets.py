"""Removes credentials from text before anything stores, indexes or logs it.

Every pattern runs in linear time. None goes by randomness alone, so hashes and UUIDs survive.
"""

import re
from collections.abc import Callable

MARK = "[REDACTED]"

_TOKEN_FORMATS = (
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9])",  # AWS
    r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}",  # Google
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|gl(?:pat|dt|rt|ptt)-[\w.-]{19,}[\w-]",
    r"xox[abeoprs]-[\w-]{10,}|xapp-\d-[\w-]{10,}",  # Slack
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{10,}|whsec_[A-Za-z0-9]{20,}",  # Stripe
    r"sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{20,})",  # model vendors
    r"npm_[A-Za-z0-9]{30,}|pypi-Ag[\w-]{30,}|hf_[A-Za-z0-9]{30,}|dckr_pat_[\w-]{20,}",
    r"SG\.[\w-]{16,64}\.[\w-]{16,}|do[opr]_v1_[a-f0-9]{40,}|shp(?:at|ca|pa|ss)_[a-f0-9]{32}",
    r"hv[sb]\.[\w-]{24,}|gsk_[A-Za-z0-9]{40,}|lin_api_[A-Za-z0-9]{30,}|AGE-SECRET-KEY-1\w{50,}",
)
_SECRET_NAME = (
    r"(?:passw(?:or)?d|passphrase|pwd|secret|token|credentials?|[_.-]pass"
    r"|(?:api|access|account|auth|encryption|master|private|secret|signing)[ _-]?key(?:_base)?)"
)
_PLACEHOLDER = re.compile(r"[$<{%\[(*]|(?:x+|\.+|none|null|nil|true|false)$", re.IGNORECASE)
_CODE = re.compile(r"[A-Za-z_][\w.]*(?:[(\[]|->|::)|[A-Za-z_]\w*(?:\.[A-Za-z_]+\d?)+$|~?\.*/[a-z]")


def _is_real(match: re.Match[str]) -> bool:
    return not _PLACEHOLDER.match(match["secret"])


def _is_assigned_secret(match: re.Match[str]) -> bool:
    """Tell `password=hunter2` from `password = form.password` and "the token: expired"."""
    value, is_password = match["secret"], "pass" in match["name"].lower()
    if not _is_real(match) or len(value) < (4 if is_password else 8):
        return False
    if match.groupdict().get("quote"):
        return is_password or not re.fullmatch(r"[A-Z_]+|[a-z_ .:/-]{,19}|.* .*", value)
    if _CODE.match(value):
        return False
    if re.fullmatch(r"[A-Za-z_-]+[.?]?", value):
        is_variable = match["name"].isupper() and match["sign"] == "="
        humps = len(re.findall(r"[a-z][A-Z]", value))
        return (is_variable and not value.isupper()) or humps > 4
    return is_password or not value.isdigit()


def _has_digit(match: re.Match[str]) -> bool:
    return any(map(str.isdigit, match["secret"])) and not _CODE.match(match["secret"])


_ASSIGNED = rf"(?i)(?P<name>{_SECRET_NAME})\\?[\"']?(?P<sign>[ \t]{{,8}}(?::=|=>|[:=])[ \t]{{,8}})"
_Rule = tuple[str, str, Callable[[re.Match[str]], bool]]
_RULES: tuple[_Rule, ...] = (
    (
        "a private key",
        # One that was cut off ends where its base64 does.
        r"(?P<secret>-----BEGIN [A-Z0-9 ]{,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[^-]|-(?!----))*+-----END [A-Z0-9 ]{,40}-----"
        r"|(?:(?:\s|\\[rn])*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): \S++))++))",
        lambda _: True,
    ),
    (
        "a token",
        rf"(?a)(?:(?<![A-Za-z0-9])|(?<=\\[nt]))(?P<secret>{'|'.join(_TOKEN_FORMATS)})",
        _is_real,
    ),
    ("a token", r"(?a)(?<![\w-])(?P<secret>eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+)", _is_real),
    ("a URL's password", r"://[^\s:/@]{,200}+:(?P<secret>[^\s/]{1,500})@", _is_real),
    (
        "a URL's password",  # with an unescaped slash, unless that follows a port
        r"://[\w.-]{1,200}+:(?!\d+/)(?P<secret>[^\s@]{1,200}+)@[\w.-]",
        _is_real,
    ),
    ("a token", r"://(?P<secret>[\w-]{20,200}+)@", _has_digit),
    (
        "a webhook's key",
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<secret>[\w/-]{20,})",
        _is_real,
    ),
    ("a token", r"(?i)[?&](?:sig|signature|x-amz-signature)=(?P<secret>[\w%+/=-]{16,})", _is_real),
    (
        "a token",
        r"(?i)authorization[\"']?[:=] ?[\"']?(?:bearer|basic|token) (?P<secret>[\w.~+/=-]{12,})",
        _is_real,
    ),
    ("a token", r"(?i)\bbearer (?P<secret>[\w.~+/=-]{16,})", _has_digit),
    (
        "a password or key",
        _ASSIGNED + r"\\?(?P<quote>[\"'`])(?P<secret>[^\n]{1,500}?)\\?(?P=quote)",
        _is_assigned_secret,
    ),
    (
        "a password or key",
        _ASSIGNED + r"(?P<secret>[^\s\"'`,;&)=][^\s\"'`,;&)]*)",
        _is_assigned_secret,
    ),
    (
        "a password or key",
        r"(?i)(?:(?:password|passphrase|(?:api|secret|access) key) (?:is|was)|--password|--token)"
        r" [\"'`]?(?P<secret>[^\s\"'`,;]{6,})",
        lambda match: _is_real(match) and _has_digit(match),
    ),
    (
        "a password or key",
        r"\bcurl [^\n]{,200}?(?:-u|--user) [\"']?[\w.@-]{1,99}:(?P<secret>[^\s\"']+)",
        _is_real,
    ),
)
_COMPILED = [(kind, re.compile(pattern), confirm) for kind, pattern, confirm in _RULES]


def scrub(text: str) -> tuple[str, list[str]]:
    """The text without its secrets, and the kinds of secret that it held."""
    kinds = []
    for kind, pattern, confirm in _COMPILED:
        kept, end = [], 0
        for match in filter(confirm, pattern.finditer(text)):
            kept += [text[end : match.start("secret")], MARK]
            end = match.end("secret")
        if kept:
            text = "".join(kept) + text[end:]
            kinds.append(kind)
    return text, list(dict.fromkeys(kinds))
