"""Runs of every workload with --verify, for any device."""

PLAIN_MIX = "read:300:5+write:5000:3+send:100:2"
EVERY_CLASS = "send-imm:9:1+write-imm:1k:1+fetch-add:8:1+cmp-swap:8:1+read:64:1"
IO_MIX = "io-read:4k:70+io-write:5000:30"
SPREAD = "--access random --working-set 600k --mrs 5"

# Each runs on iWARP too.
EVERYWHERE = [
    "bw --op io-read,io-write -s 9,5000 -t 8 --srq=0,1 -q 2",
    "lat --op io-read,io-write --reverse --events",
    "load --op io-write -t 4 --rate 2k",
    f"bw --mix {IO_MIX}+io-write:900:20 -t 8 --in-capsule 1k {SPREAD}",
    "bw --op io-read,io-write -t 4 -q 2 --service-time 100us --srq-size 8",
    f"bw --mix {IO_MIX} -t 8 {SPREAD} --shared-buffer=0,1 -q 2",
    f"bw --mix {PLAIN_MIX} -t 8 --bidirectional=0,1 -q 2",
    f"lat --mix {PLAIN_MIX} {SPREAD} --srq",
    "lat --op send -s 9,3000 --reply-size 16,9000",
    f"bw --op write,read,send -s 100 -t 8 {SPREAD} --shared-buffer=0,1 -q 2",
    f"bw -s 100 -t 8 --batch 4 --signal-every 4 {SPREAD}",
    "bw --op write,send,io-read -s 1000 -t 8 --sges 3",
]
NOT_ON_IWARP = [
    f"bw --mix {EVERY_CLASS} -t 8 {SPREAD}",
    "bw --op send-imm,write-imm -c rc,uc -s 100 --reply-size 3000 -t 1",
    "bw --op send -c ud -s 100 --reply-size 900 -t 2 --sges 1,2",
    f"lat --op write,write-imm -s 100 {SPREAD} --sges 1,2 --shared-buffer -q 2",
    "bw --op read,io-write -s 1000 -t 8 --sges 3",
    "rnr --op io-read -t 8 --rx-depth 2 --rnr-timer 10us",
]
COUNT = 40


class Workloads:
    """For a product.Case that has run_workload(arguments), which returns the rows."""

    def assertWorks(self, runs, options=""):
        for arguments in runs:
            with self.subTest(arguments):
                rows = self.run_workload(f"{arguments} {options} --verify=0,1 -n {COUNT} --warmup 1ms")
                self.assertEqual({(row["status"], row["error"]) for row in rows}, {("ok", "")})
                for row in rows:
                    if row["kind"] == "point":
                        self.assertCounted(row, [other for other in rows if other["point"] == row["point"]])

    def assertCounted(self, row, rows_of_point):
        messages = COUNT * int(row["qps"]) * (2 if row["direction"] == "both" else 1)
        self.assertEqual((int(row["messages"]), row["verified"]), (messages, str(messages) * int(row["verify"])), row)
        if row["mix"]:
            self.assertEqual(sum(int(part["messages"]) for part in rows_of_point if part["kind"] == "class"), messages)
