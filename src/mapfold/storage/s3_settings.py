"""Hadoop's `fs.s3a.*` properties, as boto3 takes them.

One that decides where data goes, who can read it or who is asking is honoured or refused.
The rest tune Hadoop's own client, and are ignored.
"""

import base64
import json
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from mapfold.model.errors import UsageError
from mapfold.model.settings import boolean

_PREFIX = "fs.s3a."
_OLD_NAMES = {
    "server-side-encryption-algorithm": "encryption.algorithm",
    "server-side-encryption.key": "encryption.key",
    "server-side-encryption-key": "encryption.key",
}
_KEYS = {
    "access.key": "aws_access_key_id",
    "secret.key": "aws_secret_access_key",
    "session.token": "aws_session_token",
}
_CIPHERS = {"AES256": "AES256", "SSE-KMS": "aws:kms", "DSSE-KMS": "aws:kms:dsse", "SSE-C": ""}
_ACLS = {
    "Private": "private",
    "PublicRead": "public-read",
    "PublicReadWrite": "public-read-write",
    "AuthenticatedRead": "authenticated-read",
    "AwsExecRead": "aws-exec-read",
    "BucketOwnerRead": "bucket-owner-read",
    "BucketOwnerFullControl": "bucket-owner-full-control",
}
#: How the names of Java's credential providers begin, for those that boto3's own search covers.
_USUAL_PROVIDERS = (
    *("Simple", "Temporary", "Environment", "Profile", "Default", "WebIdentity"),
    *("IAMInstance", "InstanceProfile", "Container", "EC2Container"),
)
_USE_A_PROFILE = "name a profile that has the keys or the role in AWS_PROFILE"
#: By how their names begin.
_REFUSED = {
    "assumed.role.arn": _USE_A_PROFILE,
    "security.credential.provider.path": _USE_A_PROFILE,
    "delegation.token.binding": _USE_A_PROFILE,
    "access.grants.enabled": _USE_A_PROFILE,
    "accesspoint.": "write the access point's alias in place of the bucket's name",
    "create.header.": "set the headers after the run",
    "proxy.domain": "it cannot sign in to a proxy with NTLM",
    "encryption.": "it takes fs.s3a.encryption.algorithm, .key and .context",
    "server-side-encryption": "it takes fs.s3a.encryption.algorithm, .key and .context",
}
#: The same concerns, among the `fs.s3.*` properties of Amazon's own Hadoop client.
_EMR_WORDS = ("encryption", ".cse.", ".acl", "accesskey", "credentials")


class S3Settings(NamedTuple):
    #: Arguments of boto3's session, client and `Config`.
    session: dict[str, Any]
    client: dict[str, Any]
    config: dict[str, Any]
    anonymous: bool
    #: Arguments of every request; of those that read or write an object; of those that write one.
    always: dict[str, Any]
    reading: dict[str, Any]
    writing: dict[str, Any]


def s3_settings(bucket: str, properties: Mapping[str, str]) -> S3Settings:
    given = _for_bucket(bucket, properties)
    secure = _is_on(given, "connection.ssl.enabled", True)
    client: dict[str, Any] = {"use_ssl": secure, "region_name": given.get("endpoint.region")}
    if endpoint := given.get("endpoint"):
        scheme = "" if "://" in endpoint else "https://" if secure else "http://"
        client["endpoint_url"] = scheme + endpoint
    config: dict[str, Any] = {}
    if _is_on(given, "path.style.access"):
        config["s3"] = {"addressing_style": "path"}
    if _is_on(given, "endpoint.fips"):
        config["use_fips_endpoint"] = True
    if "proxy.host" in given:
        config["proxies"] = dict.fromkeys(("http", "https"), _proxy(given, secure))
    always = {"RequestPayer": "requester"} if _is_on(given, "requester.pays.enabled") else {}
    reading, writing = _encryption(given)
    if "acl.default" in given:
        writing["ACL"] = _choice(given, "acl.default", _ACLS)
    if "create.storage.class" in given:
        writing["StorageClass"] = given["create.storage.class"].upper()
    if "object.content.encoding" in given:
        writing["ContentEncoding"] = given["object.content.encoding"]
    for name, value in given.items():
        for start, advice in _REFUSED.items():
            if name.startswith(start) and value.lower() != "false":
                raise _refusal(_PREFIX + name, advice)
    session = {_KEYS[name]: given[name] for name in _KEYS.keys() & given}
    if session and not given.keys() >= {"access.key", "secret.key"}:
        raise UsageError(f"set both {_PREFIX}access.key and {_PREFIX}secret.key, or neither")
    reading |= always
    return S3Settings(
        session, client, config, _is_anonymous(given), always, reading, reading | writing
    )


def _for_bucket(bucket: str, properties: Mapping[str, str]) -> dict[str, str]:
    """Those that are set, by the rest of their names. A bucket's own beat the general ones."""
    for name, value in properties.items():
        is_set = value.strip().lower() not in ("", "false")
        if is_set and name.startswith("fs.s3.") and any(w in name.lower() for w in _EMR_WORDS):
            raise _refusal(name, "use the fs.s3a property that means the same")
    given: dict[str, str] = {}
    for prefix in (_PREFIX, f"{_PREFIX}bucket.{bucket}."):
        own = {
            name.removeprefix(prefix): value.strip()
            for name, value in properties.items()
            if name.startswith(prefix)
        }
        old = {new: own.pop(name) for name, new in _OLD_NAMES.items() if own.get(name)}
        given |= own | {name: own.get(name) or value for name, value in old.items()}
    return {name: value for name, value in given.items() if value}


def _encryption(given: dict[str, str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments for reading and for writing. Takes the properties that it uses from `given`."""
    if "encryption.algorithm" not in given:
        if given.keys() & {"encryption.key", "encryption.context"}:
            raise UsageError(f"to encrypt, set {_PREFIX}encryption.algorithm too")
        return {}, {}
    cipher = _choice(given, "encryption.algorithm", _CIPHERS)
    del given["encryption.algorithm"]
    key, context = given.pop("encryption.key", ""), given.pop("encryption.context", "")
    if not cipher:
        return {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": _customer_key(key)}, {}
    if key and cipher == "AES256":
        raise UsageError(f"AES256 takes no {_PREFIX}encryption.key; for a KMS key, use SSE-KMS")
    writing = {"ServerSideEncryption": cipher}
    if key:
        writing["SSEKMSKeyId"] = key
    if context and cipher != "AES256":
        pairs = [pair.partition("=") for pair in context.split(",") if pair.strip()]
        if not all(name.strip() and value.strip() for name, _, value in pairs):
            raise UsageError(f"{_PREFIX}encryption.context is NAME=VALUE pairs, with commas")
        text = json.dumps({name.strip(): value.strip() for name, _, value in pairs})
        writing["SSEKMSEncryptionContext"] = base64.b64encode(text.encode()).decode()
    return {}, writing


def _customer_key(text: str) -> bytes:
    try:
        if len(key := base64.b64decode(text, validate=True)) == 32:
            return key
    except ValueError:
        pass
    raise UsageError(f"for SSE-C, {_PREFIX}encryption.key is 32 bytes in Base64")


def _proxy(given: dict[str, str], secure: bool) -> str:
    user, password = (quote(given.get(f"proxy.{n}", ""), safe="") for n in ("username", "password"))
    scheme = "https" if _is_on(given, "proxy.ssl.enabled") else "http"
    port = given.get("proxy.port", "443" if secure else "80")
    return f"{scheme}://{f'{user}:{password}@' if user else ''}{given['proxy.host']}:{port}"


def _is_anonymous(given: dict[str, str]) -> bool:
    """Only as the first provider: a later one is what happens anyway when no keys are found."""
    name = "aws.credentials.provider"
    providers = [each.rpartition(".")[2] for each in given.get(name, "").replace(",", " ").split()]
    for provider in providers:
        if not provider.startswith(("Anonymous", *_USUAL_PROVIDERS)):
            raise _refusal(f"{provider} in {_PREFIX}{name}", _USE_A_PROFILE)
    return bool(providers) and providers[0].startswith("Anonymous")


def _is_on(given: dict[str, str], name: str, default: bool = False) -> bool:
    try:
        return boolean(given.get(name, default))
    except ValueError as error:
        raise UsageError(f"{_PREFIX}{name} is {error}") from None


def _choice(given: dict[str, str], name: str, choices: dict[str, str]) -> str:
    for choice, meaning in choices.items():
        if choice.lower() == given[name].lower():
            return meaning
    # The value is not repeated, since it may be a key in the wrong place.
    raise _refusal(f"this {_PREFIX}{name}", "it takes " + ", ".join(choices))


def _refusal(what: str, advice: str) -> UsageError:
    return UsageError(f"mapfold does not honour {what}; {advice}")
