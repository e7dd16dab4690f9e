"""Middleware that turns the handlers' exceptions into HTTP error responses."""

from collections.abc import Awaitable, Callable

from aiohttp import web

from codabench_operator.gateway.archive.fetched import Busy
from codabench_operator.gateway.archive.volume import Damaged, NoRoom
from codabench_operator.gateway.index.indexer import IndexNotReady
from codabench_operator.gateway.status_writer import AttemptSuperseded
from codabench_operator.gateway.upkeep.removal import StillLive
from codabench_operator.kube.client import ApiError, TooLarge


@web.middleware
async def translate_errors(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    try:
        return await handler(request)
    except AttemptSuperseded:
        raise web.HTTPGone(text="This attempt is over, or belongs to another pod.") from None
    except NoRoom as error:
        raise web.HTTPInsufficientStorage(text=str(error)) from None
    except Damaged as error:
        raise web.HTTPBadRequest(text=str(error)) from None
    except StillLive as error:
        raise web.HTTPConflict(text=str(error)) from None
    except Busy:
        raise web.HTTPServiceUnavailable(
            text="The archive has no room until other runs have ended."
        ) from None
    except IndexNotReady as error:
        raise web.HTTPServiceUnavailable(text=str(error)) from None
    except ValueError:  # its text would quote the body
        raise web.HTTPBadRequest(text="The request is malformed.") from None
    except TooLarge:
        raise web.HTTPInternalServerError(text="Kubernetes has no room for the status.") from None
    except (ApiError, ConnectionError):
        raise web.HTTPServiceUnavailable(text="The Kubernetes API is not available.") from None
    except OSError:  # the volume's monitor reports the cause
        raise web.HTTPServiceUnavailable(text="The archive's volume is not available.") from None
