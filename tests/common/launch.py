"""Starts rdmabench mesh under Open MPI."""

import os

import product

# Looking for other launchers, and for graphics cards, would take most of a short job's time.
MPIRUN = ("env HWLOC_PLUGINS_PATH= mpirun --allow-run-as-root --oversubscribe --bind-to none"
          " --mca oob_tcp_if_include lo --mca plm isolated --mca ras ^slurm,simulator,gridengine")


def paths_of(rows):
    """Each row's sending and receiving rank."""
    return sorted(tuple(int(end.rpartition("/")[2]) for end in row["rail"].split(">")) for row in rows)


def every_path(ranks):
    return [(a, b) for a in range(ranks) for b in range(ranks) if a != b]


class Launching:
    """For a product.Case. Each rank is a shell that notes its process id, runs the prelude and becomes rdmabench."""

    def start_mesh(self, ranks, arguments, prelude=":", under="", options=""):
        script = f'echo $$ >pid$PMIX_RANK; {prelude}; exec {self.program} mesh {arguments} --csv mesh.csv'
        self.write("leaks", "leak:pmix_rte_init\nleak:pmix_bfrops_base_value_load\n")  # libpmix's own
        job = self.spawn([*product.words(f"{MPIRUN} {options} -n {ranks} {under}"), "sh", "-c", script],
                         {"LSAN_OPTIONS": f"suppressions={self.path('leaks')}:print_suppressions=0"})
        job.csv = self.path("mesh.csv")
        return job

    def mesh(self, ranks, arguments, code=0, **how):
        job = self.start_mesh(ranks, arguments, **how).wait(code)
        for row in job.rows:
            self.check_figures(row)
        return job

    def signal_rank(self, rank, number):
        os.kill(int(self.read(f"pid{rank}")), number)
