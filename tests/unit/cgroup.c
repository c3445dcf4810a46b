#include "scratch.h"

#include "util/cgroup.h"

static void put(const char *path, const char *text)
{
    FILE *file = create_file(path);

    fputs(text, file);
    fclose(file);
}

static void expect_limit(double limit, double room)
{
    const struct memory_limit found = cgroup_memory_limit("self", "fs");

    expect(found.limit == limit && found.room == room, "a limit of %g with room for %g", found.limit,
           found.room);
}

TEST(the_ancestor_with_the_least_room_holds_and_page_cache_is_room)
{
    expect_limit(INFINITY, INFINITY);
    put("self", "0::/job/step:1/task\n");
    put("fs/job/step:1/task/memory.max", "max\n");
    expect_limit(INFINITY, INFINITY);
    put("fs/job/step:1/memory.max", "500\n");
    put("fs/job/step:1/memory.current", "100\n");
    expect_limit(500, 400);
    put("fs/job/memory.max", "1000\n");
    put("fs/job/memory.current", "900\n");
    put("fs/job/memory.stat", "anon 700\nfile 200\nshmem 50\ninactive_file 100\nactive_file 50\n");
    expect_limit(1000, 250);
}

TEST(a_container_sees_its_limit_at_the_mount_point)
{
    put("self", "0::/\n");
    put("fs/memory.max", "800\n");
    put("fs/memory.current", "300\n");
    expect_limit(800, 500);
}

TEST(version_1_is_read_from_the_memory_controller)
{
    put("self", "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/\nnonsense\n");
    put("fs/memory/other/memory.limit_in_bytes", "1\n");
    put("fs/memory/memory.limit_in_bytes", "2000\n");
    put("fs/memory/memory.usage_in_bytes", "700\n");
    put("fs/memory/memory.stat", "active_file 1\ntotal_inactive_file 150\ntotal_active_file 50\n");
    expect_limit(2000, 1500);
}

RUN_CASES(SCRATCH_CASE(the_ancestor_with_the_least_room_holds_and_page_cache_is_room),
          SCRATCH_CASE(a_container_sees_its_limit_at_the_mount_point),
          SCRATCH_CASE(version_1_is_read_from_the_memory_controller))
