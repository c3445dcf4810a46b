"""Runs both ends on the simulated link and the simulated clock, and works out the figures that they should report."""

import itertools
import statistics

import perftest
from product import BUILD, SimulatedCase, words

# Neither is 1 GHz and they differ, so cycles that are taken for nanoseconds, or for the peer's cycles, show.
COUNTERS = {"client": 2_500_000, "server": 800_000}
PERCENTILES = {"p50": 500_000, "p90": 900_000, "p99": 990_000, "p999": 999_000, "p9999": 999_900}
HALF_A_BUCKET = 1 / 256
# The counter is calibrated over at least a millisecond, to within a cycle.
CALIBRATION = 2e-6

_serial = itertools.count()


def nearest_rank(samples, per_million):
    return sorted(samples)[-(-len(samples) * per_million // 1_000_000) - 1]


def latency_of(samples):
    """Each latency column's true value."""
    return {"min": min(samples), "max": max(samples), "mean": statistics.fmean(samples),
            "stdev": statistics.pstdev(samples),
            **{name: nearest_rank(samples, rank) for name, rank in PERCENTILES.items()}}


def stream_latencies(count, depth, wire_ns, delay_ns):
    """From post to completion, for a sender that posts and signals singly and keeps `depth` WRs in flight."""
    completions, latencies, link_free = [], [], 0
    for number in range(count):
        posted = completions[number - depth] if number >= depth else 0
        link_free = max(link_free, posted) + wire_ns
        completions.append(link_free + delay_ns)
        latencies.append(completions[-1] - posted)
    return latencies


class ClockedCase(SimulatedCase):
    """A byte takes 1 ns on each end's link, and the delay is 20 us, unless a test says otherwise.

    Settings are those of tests/sim/README.md without SIMNIC_, and STEP_NS.
    """

    link = {"MODE": "timed", "GBPS": 8, "DELAY_US": 20}
    counts_cycles = True

    def environments(self, client, servers, both):
        """For the client and then each server, on a new clock."""
        clock = {"LD_PRELOAD": f"{BUILD}/tests/sim/libsimclock.so {self.env['LD_PRELOAD']}",
                 "SIMCLOCK_FILE": self.path(f"clock{next(_serial)}"), "SIMCLOCK_PROCESSES": 1 + len(servers)}
        for side, own in ("client", client), *(("server", server) for server in servers):
            settings = {f"SIMCLOCK_{name}" if name == "STEP_NS" else f"SIMNIC_{name}": value
                        for name, value in {**self.link, **both, **(own or {})}.items()}
            counter = {"SIMCLOCK_COUNTER_KHZ": COUNTERS[side] if self.counts_cycles else 0}
            yield {name: str(value) for name, value in {**clock, **counter, **settings}.items()}

    def clocked(self, arguments, client=None, server=None, code=0, **both):
        """The client, ended. There is no warm-up unless the arguments ask for one."""
        return self.clocked_rails(arguments, {"127.0.0.1": server}, client, code, **both)

    def clocked_rails(self, arguments, servers, client=None, code=0, **both):
        """`servers` has each one's address and settings."""
        client_env, *server_envs = self.environments(client, list(servers.values()), both)
        serving = [self.server(f"--once --bind {address}", env=env) for address, env in zip(servers, server_envs)]
        warm_up = [] if "--warmup" in arguments else ["--warmup", "0"]
        measured = self.measure([*words(arguments), ",".join(servers), *warm_up], code, env=client_env)
        for process in serving:
            process.wait()
        return measured

    def clocked_perftest(self, command, client=None, server=None, **both):
        """The client and the server under one of perftest's names, ended."""
        client_env, server_env = self.environments(client, [server], both)
        arguments = [*words(command), "-p", perftest.free_port()]
        serving = self.start(arguments, env=server_env)
        return self.start([*arguments, "127.0.0.1"], env=client_env).wait(0), serving.wait(0)

    def start_ranks(self, arguments, envs, per_host=1):
        """A mesh with a rank for each environment."""
        meeting = f"--ranks {len(envs)} --coordinator localhost:{perftest.free_port()}"
        return [self.start_test(f"mesh {arguments} --warmup 0 --rank {rank} {meeting}",
                                env={**env, "SIMNIC_HOST": f"node{rank // per_host}"}) for rank, env in enumerate(envs)]

    def clocked_mesh(self, arguments, ranks, code=0, per_host=1, **every):
        """Rank 0, ended. `ranks` has each one's own settings."""
        job, *others = self.start_ranks(arguments, list(self.environments(ranks[0], ranks[1:], every)), per_host)
        for process in others:
            process.wait(0)
        for row in job.wait(code).rows:
            self.check_figures(row)
        return job

    def stall_list(self, stalls_ns):
        """The path for STALL_LIST."""
        name = f"stalls{next(_serial)}"
        self.write(name, "".join(f"{ns}\n" for ns in stalls_ns))
        return self.path(name)

    def assertNear(self, reported, true, share=CALIBRATION, plus=0.0, what=""):
        self.assertAlmostEqual(float(reported), true, delta=abs(true) * share + plus, msg=what)

    def assertTraffic(self, row, messages, window_ns, size):
        self.assertEqual((row["status"], int(row["messages"]), int(row["size_bytes"])), ("ok", messages, size), row)
        for column, true in (("seconds", window_ns / 1e9), ("msg_per_s", messages / window_ns * 1e9),
                             ("gbit_per_s", messages * size * 8 / window_ns)):
            self.assertNear(row[column], true, CALIBRATION + 1 / window_ns, 1e-9, f"{column} in {row}")

    def assertLatency(self, row, samples, percentile_share=HALF_A_BUCKET):
        self.assertEqual(int(row["lat_samples"]), len(samples), row)
        for name, true in latency_of(samples).items():
            share = CALIBRATION + (percentile_share if name in PERCENTILES else 0)
            # A cycle of the slower counter is 1.25 ns.
            self.assertNear(row[f"lat_{name}_ns"], true, share, 1.3, f"lat_{name}_ns in {row}")

    def assertCpu(self, row, client, server):
        self.assertNear(row["client_cpu_pct"], client, 0, 0.06, f"client_cpu_pct in {row}")
        self.assertNear(row["server_cpu_pct"], server, 0, 0.06, f"server_cpu_pct in {row}")
