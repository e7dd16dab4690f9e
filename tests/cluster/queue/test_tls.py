"""A site with a private certificate authority, reached through a proxy."""

import pytest

from tests.support.codabench import PREDICT, program
from tests.support.codabench_lab import task
from tests.support.codabench_wire import Proxy
from tests.support.waiting import eventually

pytestmark = pytest.mark.long


def test_one_authority_and_one_proxy_serve_every_connection(cluster, servers, open_lab, lab):
    host = cluster.host_address
    with (
        servers.site(tls=True) as site,
        Proxy(site.api.port, site.front.port) as proxy,
        cluster.expose(proxy.port),
    ):
        values = {
            "caBundle": {"pem": servers.certificates.authority.read_text()},
            "proxy": {"https": f"http://{host}:{proxy.port}", "http": f"http://{host}:{proxy.port}"},
        }
        # The certificate is not for the public address.
        wrong_name = servers.broker.new_queue().url(cluster.public_address, scheme="amqps", tls=True)
        queues = {"main": {"brokerTls": True}, "wrong-name": {"brokerUrl": wrong_name}}
        with open_lab(site, queues, **values) as secured:
            wait, gate = lab.site.gate()
            entry = secured.submit(task(ingestion=program(PREDICT, wait)))
            eventually(lambda: entry.row.frames, secured.release.describe)
            gate.set()

            secured.scored(entry)
            assert proxy.tunnelled == {site.api.port, site.front.port}
            health = secured.health()["wrong-name"]
            assert not health["connected"]
            assert "certificate verify failed" in health["error"]
            assert servers.broker.password not in health["error"] + secured.release.service_logs()


def test_an_unknown_authority_is_told_nothing(servers, lab):
    with servers.site(tls=True) as site:
        entry = site.submit(lab.queues["main"], task(), id=next(lab.site.ids))
        eventually(lambda: "certificate verify failed" in lab.release.service_logs())

        assert lab.run(entry).finished()["reason"] == "DownloadFailed"
        assert not entry.row.received + site.front.received
