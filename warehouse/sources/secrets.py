"""Keep the passwords and tokens of a URL out of messages."""

import re
from urllib.parse import unquote

_SECRETS = (
    r"://[^:/@]*:(.+)@",
    r"(?i)(?:password|passwd|pwd|secret|token|sig|signature|key)\w*\s*(?:=|%3D)\s*'?([^&;\s']+)",
)


def without_secrets(text: str, url: str) -> str:
    """The text, with each secret of the URL replaced by stars."""
    found = [secret for pattern in _SECRETS for secret in re.findall(pattern, url)]
    for secret in sorted({*found, *map(unquote, found)}, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
