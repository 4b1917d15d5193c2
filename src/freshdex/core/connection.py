"""Proxies and certificates for outbound HTTP, and advice for when they cause a failure."""

import ipaddress
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import SplitResult
from urllib.request import getproxies, proxy_bypass

import httpx2
from socksio import SOCKSError

from freshdex.core.errors import FreshdexError

# httpx2 does not wrap the last two in errors of its own.
ERRORS = (httpx2.HTTPError, httpx2.InvalidURL, OSError, SOCKSError)

_OUT_OF_DATE_CODES = (9, 10)  # OpenSSL's codes for a certificate that is not yet valid, or has expired
_WRONG_HOST_CODES = (62, 64)  # and for one that is for another host, or another IP address
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


class Diagnosis(NamedTuple):
    advice: str  # the cause and the cure, to follow "Cannot reach the server: "
    permanent: bool  # whether another try would end the same way


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified  # a connection to 0.0.0.0 stays on this machine too


def tls_context(url: SplitResult) -> ssl.SSLContext:
    """Made here, as httpx2 reads the certificate variables only if it may use proxies too, and then only one."""
    file, folder = os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None
    if url.scheme == "https" and (file or folder):
        return ssl.create_default_context(cafile=file, capath=folder)
    return httpx2.create_ssl_context(trust_env=False)


def proxy_variable(url: SplitResult) -> str:
    """The name of the variable that gives the proxy for `url`, or "". Its value may hold a password."""
    proxies = getproxies()
    scheme = next((scheme for scheme in (url.scheme, "all") if proxies.get(scheme)), None)
    return _proxy_variable_name(scheme) if scheme and not proxy_bypass(url.netloc.rpartition("@")[2]) else ""


@contextmanager
def explain_bad_variables() -> Iterator[None]:
    """Wraps the creation of a client, and names the proxy or certificate variable that it could not use."""
    try:
        yield
    except OSError as error:
        cause = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
        message = f"Cannot use SSL_CERT_FILE: {cause}. Set it to a file of PEM certificates, or unset it."
        raise FreshdexError("provider", message) from None
    except (ValueError, httpx2.InvalidURL):
        names = [_proxy_variable_name(scheme) for scheme, url in getproxies().items() if _is_bad_proxy(scheme, url)]
        cure = f"Write it as SCHEME://HOST:PORT, where the scheme is one of {', '.join(_PROXY_SCHEMES)}."
        message = f"Cannot use the proxy in {' or '.join(names) or 'the environment'}. {cure}"
        raise FreshdexError("provider", message) from None


def diagnose(error: BaseException, proxy: str) -> Diagnosis | None:
    """None unless a certificate, or the proxy in the variable `proxy`, caused the error."""
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return _bad_certificate(cause)
        if isinstance(cause, ssl.SSLError) and getattr(cause, "reason", "") == "WRONG_VERSION_NUMBER":
            where = f"its address or in {proxy}" if proxy else "its address"
            return Diagnosis(f"the reply was not TLS. Write http:// for https:// in {where}.", permanent=True)

    # httpx2 may wrap this in a ProxyError, which says less.
    if any(isinstance(cause, SOCKSError) for cause in causes):
        return Diagnosis(f"{_describe_proxy(proxy)} gave no SOCKS5 reply. Check its scheme and port.", permanent=False)

    for cause in causes:
        if isinstance(cause, httpx2.ProxyError):
            return _proxy_refusal(str(cause), proxy)
        if isinstance(cause, httpx2.HTTPStatusError) and cause.response.status_code == 407:
            return login_needed(proxy)
        if proxy and isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
            cure = "Check the proxy, or list this host in NO_PROXY."
            return Diagnosis(f"no connection could be made through {_describe_proxy(proxy)}. {cure}", permanent=False)
    return None


def login_needed(proxy: str) -> Diagnosis:
    """The diagnosis for HTTP 407, and for a SOCKS proxy that rejects the login."""
    cure = f"Put the right ones in {proxy or 'HTTPS_PROXY or HTTP_PROXY'}, as SCHEME://USER:PASSWORD@HOST:PORT."
    return Diagnosis(f"the proxy wants a user name and password. {cure}", permanent=True)


def _proxy_refusal(reply: str, proxy: str) -> Diagnosis:
    """httpx2 gives only text: an HTTP proxy's status line, or its own words for a SOCKS reply."""
    if re.match(r"407|Invalid username|Requested NO AUTH", reply):
        return login_needed(proxy)
    if reply.startswith("Requested USERNAME"):
        return Diagnosis(f"{_describe_proxy(proxy)} takes no user name and password. Leave them out.", permanent=True)

    status = f" (HTTP {reply[:3]})" if reply[:3].isdigit() else ""
    if re.match(r"40[0-5]|.*not allowed by ruleset", reply):
        cure = "Have the proxy allow this host, or list it in NO_PROXY."
        return Diagnosis(f"{_describe_proxy(proxy)} refuses to connect to it{status}. {cure}", permanent=True)
    cure = "Check the address and that it is running, or list it in NO_PROXY."
    return Diagnosis(f"{_describe_proxy(proxy)} could not connect to it{status}. {cure}", permanent=False)


def _bad_certificate(error: ssl.SSLCertVerificationError) -> Diagnosis:
    code, reason = getattr(error, "verify_code", 0), getattr(error, "verify_message", "") or str(error)
    if code in _OUT_OF_DATE_CODES:
        cure = "Renew it, or correct this machine's clock."
    elif code in _WRONG_HOST_CODES:
        cure = "Use the host name that it was issued for."
    else:
        cure = "Set SSL_CERT_FILE to a PEM file with the authority that signed it, which may be a proxy's."
    return Diagnosis(f"its certificate was not accepted ({reason.rstrip('.')}). {cure}", permanent=True)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _is_bad_proxy(scheme: str, url: str) -> bool:
    try:
        if scheme in ("http", "https", "all"):
            httpx2.Proxy(url if "://" in url else f"http://{url}")
    except (ValueError, httpx2.InvalidURL):
        return True
    return False


def _proxy_variable_name(scheme: str) -> str:
    # The lower-case name wins. `os.environ` itself ignores case on Windows, so its names are listed first.
    name = f"{scheme}_proxy"
    return name if name in list(os.environ) else name.upper()


def _describe_proxy(variable: str) -> str:
    return f"the proxy in {variable}" if variable else "the proxy"
