"""Proxy and Retry-After handling for the HTTP clients of the gateway and the bridge."""

from collections.abc import Mapping

from requests.utils import get_environ_proxies, select_proxy
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry
from yarl import URL

# A server can ask for no longer a pause. Codabench's longest rate limit is per day.
MAX_RETRY_AFTER = 24 * 3600


def proxy_for(url: URL) -> str | None:
    """Reads the proxy variables as the stock worker does, so `no_proxy` may hold CIDR ranges."""
    origin = str(url.origin())
    return select_proxy(origin, get_environ_proxies(origin))


def retry_after(headers: Mapping[str, str]) -> float:
    """Returns the seconds that the Retry-After header asks for, or 0 if it is absent or invalid."""
    try:
        return Retry(retry_after_max=MAX_RETRY_AFTER).parse_retry_after(headers.get("Retry-After", "0"))
    except (InvalidHeader, ValueError, OverflowError):
        return 0
