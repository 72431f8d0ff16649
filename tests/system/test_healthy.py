"""Real servers under a load that they bear easily give no finding, and starved ones do."""
import pytest
import noise
from harness import MS, ONE_CPU, analyze, build_c, record
from results import examined, kinds_found
from servers import SERVERS, running

# The machine may really stall a server. A recording is of a healthy one if its client says so.
SLOW_NS = 10 * MS


def record_under_load(server, count):
    """Gives the result of each recording, and the latencies that the client measured in it."""
    with server.load() as load:
        noise.put_children_ahead(server.pid)
        for number in range(count):
            record("-p", server.pid, "--duration", "2s", output=f"{number}.db")
    for number in range(count):
        result = analyze(file=f"{number}.db")
        yield result, load.within(result["recording"]["start_ns"], result["recording"]["end_ns"])


def is_healthy(latencies):
    return sum(latency > SLOW_NS for latency in latencies) <= len(latencies) // 200


@pytest.mark.full
@pytest.mark.speed
@pytest.mark.parametrize("wanted", [1, 10])
@pytest.mark.parametrize("name", SERVERS)
def test_a_healthy_server_gives_no_finding(name, wanted):
    healthy = 0
    with running(name) as server:
        for _ in range(3):
            for result, latencies in record_under_load(server, wanted - healthy):
                assert len(latencies) > server.rate
                if is_healthy(latencies):
                    assert result["findings"] == []
                    assert "cpu-waits" in examined(result)
                    healthy += 1
            if healthy == wanted:
                return
    pytest.skip(f"the machine is too noisy: the client was served well in only {healthy} recordings")


@pytest.mark.full
def test_a_server_on_a_crowded_host_is_told_so(spawn):
    with running("redis", prefix=[*ONE_CPU, "nice", "-n", 19]) as server:
        for _ in range(2):
            spawn(*ONE_CPU, build_c("off_cpu.c"), "burn", 60_000)
        (result, latencies), = record_under_load(server, 1)
    assert not is_healthy(latencies)
    assert kinds_found(result)[0] == "runqueue"
