#include "check.h"

#include "util/text.h"
#include "util/topology.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* Node 0 has CPUs 0-2 and node 1 has 3-5. CPU n + 6 shares a core with CPU n. */
#define MACHINE "package:2 [numa] core:3 pu:2(indexes=0,6,1,7,2,8,3,9,4,10,5,11)"
#define NODE_0 "0-2,6-8"
#define NODE_1 "3-5,9-11"

static struct cpu_slot cpu_slots[16];
static size_t seated;
static struct error error;

/* Claims are host-wide, so this process's get a suffix: it neither sees nor disturbs a run beside it. */
static int call_privately(long call, int fd, const struct sockaddr *address, socklen_t size)
{
    struct sockaddr_un name = {0};
    const pid_t pid = getpid();

    memcpy(&name, address, size);
    memcpy((char *)&name + size, &pid, sizeof pid);
    return (int)syscall(call, fd, &name, size + sizeof pid);
}

int __wrap_bind(int fd, const struct sockaddr *address, socklen_t size)
{
    return call_privately(SYS_bind, fd, address, size);
}

int __wrap_connect(int fd, const struct sockaddr *address, socklen_t size)
{
    return call_privately(SYS_connect, fd, address, size);
}

static void start_with(const char *machine)
{
    cpus_release(cpu_slots, seated);
    seated = 0;
    topology_unload();
    setenv("HWLOC_SYNTHETIC", machine, 1);
    setenv("HWLOC_THISSYSTEM", "0", 1);
    expect_ok(topology_load(&error), error);
}

/* Takes more seats, and lists their CPUs in order. */
static struct phrase take(size_t count, const char *cpus, const char *near, bool busy)
{
    struct phrase list = {""};

    expect_ok(
        cpus_reserve(cpu_slots + seated, count, &(struct cpu_request){cpus, near, "--cpus", busy}, &error),
        error);
    for (size_t i = 0; i < count; i++)
        text_append(list.text, sizeof list.text, "%s%d", i ? " " : "", cpu_slots[seated++].cpu);
    return list;
}

TEST(threads_get_a_core_each_near_the_device_first)
{
    start_with(MACHINE);
    assert_string_equal(take(6, "", NODE_1, true).text, "3 4 5 0 1 2");
    for (size_t i = 0; i < 6; i++)
        assert_true(cpu_slots[i].near == (i < 3) && !cpu_is_shared(&cpu_slots[i]));
    start_with(MACHINE);
    assert_string_equal(take(4, "", NODE_0, true).text, "1 2 0 3");
    start_with(MACHINE);
    assert_string_equal(take(6, "", "", true).text, "1 2 3 4 5 0");
}

TEST(a_cpu_slot_knows_its_numa_node)
{
    static const char *const machines[] = {MACHINE, "package:1 group:2 [numa] core:3 pu:1",
                                           "package:1 l3:2 [numa] core:3 pu:1"};

    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        start_with(machines[i]);
        take(2, "2,3", "", true);
        assert_int_equal(cpu_slots[0].node, 0);
        assert_int_equal(cpu_slots[1].node, 1);
    }
}

TEST(runs_keep_off_each_others_cores_until_they_leave)
{
    start_with(MACHINE);
    assert_string_equal(take(2, "", NODE_1, true).text, "3 4");
    assert_string_equal(take(2, "", NODE_1, true).text, "5 0");
    cpus_release(cpu_slots, 2);
    assert_string_equal(take(1, "", NODE_1, true).text, "3");
}

TEST(threads_past_the_last_core_share_and_both_know)
{
    start_with(MACHINE);
    assert_string_equal(take(8, "", NODE_1, true).text, "3 4 5 0 1 2 3 4");
    for (size_t i = 0; i < 8; i++)
        assert_int_equal(cpu_is_shared(&cpu_slots[i]), i % 6 < 2);
}

TEST(sleeping_threads_avoid_claims_and_make_none)
{
    start_with(MACHINE);
    assert_string_equal(take(1, "", NODE_1, true).text, "3");
    assert_string_equal(take(7, "", NODE_1, false).text, "4 5 0 1 2 3 4");
    assert_string_equal(take(1, "", NODE_1, true).text, "4");
    assert_false(cpu_is_shared(&cpu_slots[0]));
}

TEST(named_cpus_are_used_as_given)
{
    char text[32];

    start_with(MACHINE);
    assert_string_equal(take(3, "0-1,6", NODE_1, true).text, "0 1 6");
    assert_false(cpu_slots[0].near || cpu_is_shared(&cpu_slots[2]));
    cpus_describe(cpu_slots, 3, text, sizeof text);
    assert_string_equal(text, "0-1,6");
    assert_false(cpus_reserve(cpu_slots + 3, 1, &(struct cpu_request){"11-12", "", "--cpus", true}, &error));
    expect_part(error.text, "--cpus 11-12 is outside the CPUs that the process may use, which are 0-11");
}

TEST(cpu_lists_are_checked)
{
    static const char *const good[] = {"0", "0-3,8", "8,0-0", "65535"};
    static const char *const bad[] = {"", "1-", "-1", "3-1", "1,", "1-2-3", "010", "1 2", "65536", "all"};

    for (size_t i = 0; i < COUNT_OF(good); i++)
        expect(cpu_list_is_valid(good[i]), "'%s' was refused", good[i]);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        expect(!cpu_list_is_valid(bad[i]), "'%s' was accepted", bad[i]);
}

RUN_CASES(CASE(threads_get_a_core_each_near_the_device_first), CASE(a_cpu_slot_knows_its_numa_node),
          CASE(runs_keep_off_each_others_cores_until_they_leave),
          CASE(threads_past_the_last_core_share_and_both_know),
          CASE(sleeping_threads_avoid_claims_and_make_none), CASE(named_cpus_are_used_as_given),
          CASE(cpu_lists_are_checked))
