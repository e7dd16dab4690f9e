"""What the gateway's and the bridge's HTTP clients share."""

from collections.abc import Mapping

from requests.utils import get_environ_proxies, select_proxy
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry
from yarl import URL

# The longest pause that a server can ask for. Codabench's longest limit is one of calls a day.
MAX_RETRY_AFTER = 24 * 3600


def proxy_for(url: URL) -> str | None:
    """Reads the proxy variables as the stock worker does, so `no_proxy` may hold CIDR ranges."""
    origin = str(url.origin())
    return select_proxy(origin, get_environ_proxies(origin))


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds for which a server asks to be left alone. It is 0 if it does not ask."""
    try:
        return Retry(retry_after_max=MAX_RETRY_AFTER).parse_retry_after(headers.get("Retry-After", "0"))
    except (InvalidHeader, ValueError, OverflowError):
        return 0
