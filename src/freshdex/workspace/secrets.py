"""Files that exist to hold secrets. This is no scanner: a token pasted into source code is indexed with it."""

import re

_SECRET_NAMES = frozenset(
    {
        *(".envrc", ".npmrc", ".pypirc", ".netrc", "_netrc", ".pgpass", ".git-credentials", ".htpasswd"),
        *(".dockercfg", ".s3cfg", ".vault-token", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"),
    }
)
_SECRET_SUFFIXES = (
    *(".p12", ".pfx", ".jks", ".keystore", ".kdbx", ".ppk", ".tfstate", ".tfstate.backup"),
    *("/.aws/credentials", "/.docker/config.json", "/.kube/config", "/.gem/credentials"),
    *("/.cargo/credentials", "/.cargo/credentials.toml", "/config/master.key"),
)
_SAMPLE_WORDS = frozenset({"example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"})
_NOT_VALUES = (".d.ts", ".d.mts", ".d.cts", ".pyi", ".md")  # these declare or explain the variables

# A header counts only if key material follows, past any quotes, escaped line ends and armour fields.
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rb"(?:\\[nr]|[^A-Za-z0-9]|(?:Proc-Type|DEK-Info|Version|Comment):[^\r\n\\]{0,100}){0,200}+"
    rb"[A-Za-z0-9+/]{60}"
)


def has_secret_name(path: str) -> bool:
    path = f"/{path.lower()}"
    name = path.rpartition("/")[2]
    if name.endswith(".env") or name.startswith((".env.", ".env-", ".env_")):
        return not name.endswith(_NOT_VALUES) and _SAMPLE_WORDS.isdisjoint(re.split(r"[._-]", name))
    return name in _SECRET_NAMES or path.endswith(_SECRET_SUFFIXES)


def holds_private_key(data: bytes) -> bool:
    # Without its zero bytes, ASCII saved as UTF-16 is ASCII.
    return _PRIVATE_KEY.search(data.replace(b"\0", b"")) is not None
