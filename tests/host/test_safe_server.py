"""Who may use a server, where it sends, and how clients share it. On the simulated device."""

import os
import signal
import socket

from test_standing_server import HOST, QUICK, Case
from wire import CAPS, GREETING, LIST_OFFSET, PROBE, PROBE_REPORT, PROOF, REFUSAL, field, fields, frame, frames

SECRET = "a secret of sufficient length"
ENDLESS = "-s 64 -t 1 -e --rate 100 -D forever --interval 50ms --warmup 0"


class Keys(Case):
    def key(self, name, content=SECRET, mode=0o600):
        self.write(name, content)
        os.chmod(self.path(name), mode)
        return f"--key-file {name}"

    def test_only_a_holder_of_the_key_is_served(self):
        ours, other = self.key("ours"), self.key("other", SECRET + "!")
        for carrier in "", "--tcp":
            server = self.server(f"-p {self.port} {carrier} {ours} --once --timeout 30")
            client = f"bw {HOST} -p {self.port} {carrier} {QUICK}"
            self.assertIn("the server has a key and the client has none", self.measure(client, 1).err)
            self.assertIn("the client's key is not the server's", self.measure(f"{client} {other}", 1).err)
            self.measure(f"{client} {ours}")
            self.assertSays(server.wait(0).err, "has none", "key is not the server's")

    def test_a_client_with_a_key_refuses_a_server_without(self):
        self.server(self.tcp)
        done = self.measure(f"bw {HOST} {self.tcp} {QUICK} {self.key('ours')}", 1)
        self.assertIn("the client has a key and the server has none", done.err)

    def test_a_holder_gets_the_port_list(self):
        self.server(f"{self.tcp} {self.key('ours')}")
        self.assertIn("listens over TCP", self.measure(f"bw {HOST} -p {self.port} {QUICK} --key-file ours").err)

    def test_a_stranger_learns_nothing_and_a_recording_is_of_no_use(self):
        key = self.key("ours")
        asked, answered = self.record(f"bw {key}", key, CAPS)
        self.assertNotIn(SECRET.encode(), b"".join(asked + answered))
        self.server(f"{self.tcp} {key} --timeout 30 --max-clients 1")
        for port in self.port, self.port + LIST_OFFSET:
            for attempt in asked[:2], [frame(GREETING, asked[0][8:] + field("wants-port-list", 1)), asked[1]]:
                connection = self.connect(port)
                connection.sendall(b"".join(attempt))
                with connection.makefile("rb") as stream:
                    (first, greeting), (second, reason) = frames(stream)
                self.assertEqual((first, second), (GREETING, REFUSAL))
                self.assertEqual(set(fields(greeting)), {"protocol", "wants-port-list", "challenge"})
                self.assertEqual(reason, b"the client's key is not the server's; give both the same --key-file")

    def test_a_server_that_sends_the_clients_proof_back_is_refused(self):
        listener = self.enterContext(socket.create_server((HOST, self.port)))
        client = self.start(f"bw {HOST} {self.tcp} {QUICK} {self.key('ours')}")
        connection = self.enterContext(listener.accept()[0])
        with connection.makefile("rb") as stream:
            for kind, body in frames(stream):
                if kind not in (GREETING, PROOF):
                    break
                connection.sendall(frame(kind, body))
        self.assertEqual(kind, REFUSAL)
        self.assertIn("the server's key is not the client's", client.wait(1).err)

    def test_a_file_as_an_editor_saves_it_is_the_same_key(self):
        self.server(f"{self.tcp} {self.key('ours')}")
        for content in SECRET + "\n", SECRET + "\r\n\r\n", "\ufeff" + SECRET, f"  {SECRET} ":
            self.measure(f"bw {HOST} {self.tcp} {QUICK} {self.key('typed', content, 0o400)}")

    def test_a_bad_key_file_is_wrong_usage(self):
        for option, message in ((self.key("open", mode=0o644), "others can read.*chmod 600"),
                                (self.key("shared", mode=0o620), "others can read or change"),
                                (self.key("short", "hunter2\n"), "7 bytes.*at least 16"),
                                (self.key("empty", ""), "0 bytes"),
                                (self.key("large", 5000 * "x"), "larger than 4096"),
                                ("--key-file missing", "missing: No such file"),
                                ("--key-file .", "is a folder")):
            for command in "server", f"bw {HOST} --csv rows.csv":
                self.assertSays(self.run_it(f"{command} {option}", 2).err, message)
        self.assertFalse(os.path.exists(self.path("rows.csv")))


class Addresses(Case):
    """The made-up client names the LID of a real one, which has been killed."""

    def sent_by_server(self, server):
        server.end()
        return self.device_counts(server)["wrs"]

    def test_a_plan_is_refused_until_the_address_is_proved(self):
        greeting, caps, plan = self.opening("bw --op send -c ud --reverse -D 10")
        server = self.server(f"{self.tcp} --timeout 30")
        connection = self.connect()
        connection.sendall(greeting + caps + plan)
        self.assertIn("has not shown that the address which it named is its own", self.refusal(connection))
        self.assertEqual(self.sent_by_server(server), 0)

    def test_a_guess_at_the_probe_ends_the_connection(self):
        greeting, caps, plan = self.opening("bw --op send -c ud --reverse -D 10")
        server = self.server(f"{self.tcp} --timeout 30")
        connection = self.connect()
        probe = frame(PROBE, field("qpn", 7) + field("within", 10 ** 9) + field("wants-headers", 0))
        connection.sendall(greeting + caps + probe + frame(PROBE_REPORT, field("nonce", 1)) + plan)
        self.assertIn("the address is not the client's", self.refusal(connection))
        self.assertLessEqual(self.sent_by_server(server), 1)

    def test_a_multicast_address_is_not_a_clients(self):
        greeting, caps, _ = self.opening()
        self.server(f"{self.tcp} --timeout 30")
        connection = self.connect()
        connection.sendall(greeting + frame(CAPS, caps[8:] + field("lid", 0xc001)))
        self.assertIn("multicast", self.refusal(connection))

    def test_a_lost_probe_is_sent_again_and_one_proof_serves_a_sweep(self):
        server = self.server(self.tcp, env={"SIMNIC_FAULT_DROP_EVERY": "1"})
        done = self.measure(f"bw {HOST} {self.tcp} -s 64 -n 20 --timeout 0.5", 1)
        self.assertIn("the path drops this test's packets", done.err)
        server.until_it_says("no probe reached the client")
        self.assertIn(self.sent_by_server(server), range(2, 17))
        server = self.server(self.tcp)
        self.measure(f"bw {HOST} {self.tcp} {QUICK} -t 1,2,4")
        self.assertEqual(self.sent_by_server(server), 1)


class Bounds(Case):
    def test_a_client_chooses_only_among_the_servers_cpus(self):
        first, second = sorted(os.sched_getaffinity(0))[:2]
        server = self.server(f"{self.tcp} --cpus {first}")
        for cpus in second, f"{first},{second}":
            done = self.measure(f"bw {HOST} {self.tcp} {QUICK} --server-cpus {cpus}", 1)
            self.assertIn(f"started with --cpus {first}, and cannot use --server-cpus {cpus}", done.err)
        server.end()
        self.server(f"{self.tcp} --cpus {first},{second}")
        row, = self.measure(f"bw {HOST} {self.tcp} {QUICK} --server-cpus {second}").rows
        self.assertEqual(row["server_cpus"], str(second))

    def test_a_stopped_client_loses_its_memory_by_the_servers_timeout(self):
        server = self.server(f"{self.tcp} --timeout 1 --max-memory 6M")
        holder = self.start_test(f"bw {HOST} {self.tcp} {ENDLESS} --working-set 4M --timeout 600")
        holder.until(lambda: holder.rows)
        self.assertSays(server.out, r"127.0.0.1 \(.*\) on simnic0: connected")
        self.assertIn("waits only 1s for a silent client", holder.err)
        holder.signal(signal.SIGSTOP)
        server.until_it_says("has been silent for 1s")
        self.measure(f"bw {HOST} {self.tcp} {QUICK} --working-set 4M")

    def test_what_cannot_work_is_said_before_any_client_comes(self):
        for option, message in ("-d simnic0:2", "has no port 2"), ("--gpu 7", "GPU"):
            self.assertSays(self.run_it(f"server {self.tcp} --once {option}", 1).err, message)
            server = self.server(f"{self.tcp} {option}")
            self.assertSays(server.err, "clients will be refused until this is mended: .*" + message)
            server.end()


class Sharing(Case):
    def setUp(self):
        super().setUp()
        self.standing = self.server(f"{self.tcp} --timeout 30")
        self.quick = f"bw {HOST} {self.tcp} {QUICK}"

    def hold(self, options=""):
        client = self.start_test(f"bw {HOST} {self.tcp} {ENDLESS} --timeout 30 {options}")
        return client.until(lambda: client.rows)

    def release(self, holder):
        holder.signal(signal.SIGINT)
        return holder.wait(130).rows[-1]["other_clients"]

    def others(self, client):
        return client.wait(0).rows[-1]["other_clients"]

    def test_each_client_is_told_of_the_others(self):
        self.assertEqual(self.others(self.start_test(self.quick)), "0")
        first, second = self.hold(), self.hold()
        self.assertEqual(self.others(self.start_test(self.quick)), "2")
        self.assertEqual([self.release(first), self.release(second)], ["2", "2"])
        self.assertEqual(self.others(self.start_test(self.quick)), "0")

    def test_a_miss_beside_another_client_cannot_be_judged(self):
        holder = self.hold()
        self.assertRegex(self.measure(f"{self.quick} --min-gbit 10000", 4).out, "CANNOT TELL: .*--exclusive")
        self.release(holder)
        self.measure(f"{self.quick} --min-gbit 10000", 3)

    def test_a_runs_own_connections_are_no_other_clients(self):
        for arguments in f"lat {HOST} --background 4k", f"bw {HOST},{HOST}":
            client = self.start_test(f"{arguments} {self.tcp} {QUICK} --exclusive")
            self.assertEqual({row["other_clients"] for row in client.wait(0).rows if row["kind"] == "point"}, {"0"})

    def test_exclusive_waits_for_its_turn(self):
        holder = self.hold()
        waiting = [self.start_test(f"{self.quick} --exclusive").until_it_says("it has another client") for _ in "ab"]
        self.assertEqual(self.release(holder), "0")
        self.assertEqual([self.others(client) for client in waiting], ["0", "0"])

    def test_exclusive_keeps_others_out(self):
        holder = self.hold("--exclusive")
        waiting = self.start_test(self.quick).until_it_says("a client with --exclusive has its port")
        self.assertEqual(self.release(holder), "0")
        self.assertEqual(self.others(waiting), "0")

    def test_a_client_that_stops_waiting_keeps_no_place(self):
        holder = self.hold()
        waiting = self.start_test(f"{self.quick} --exclusive").until_it_says("it has another client")
        waiting.signal(signal.SIGINT)
        waiting.wait(130)
        self.release(holder)
        self.measure(f"{self.quick} --exclusive")
