/* The file of --groups. */
#include "fleet.h"

#include "cmd/mesh/groups.h"

#include <sys/mman.h>
#include <unistd.h>

/* The groups of four ranks on three hosts, or the error. */
static struct error read_groups(const char *text, size_t size)
{
    static const struct made_up_member hosts[] = {
        {"node1", "e", NULL}, {"node10.example.net", "e", NULL}, {"node1", "e", NULL}, {"node2", "e", NULL}};
    const int file = memfd_create("groups", 0);
    struct rank_table ranks = ranks_of(hosts, COUNT_OF(hosts), false, false);
    struct error result = {0};

    assert_int_equal(write(file, text, size), size);
    if (groups_read(phrase("/proc/self/fd/%d", file).text, &ranks, &result))
        for (size_t rank = 0; rank < COUNT_OF(hosts); rank++)
            text_append(result.text, sizeof result.text, "%s;", ranks.ends[rank].group);
    ranks_close(&ranks);
    close(file);
    return result;
}

TEST(a_file_may_be_typed_or_saved_in_many_ways)
{
    static const char *const files[] = {
        "node1 rack a\nnode10 b\nnode2 b\n",
        "# Cabling\n\n  node1\track a # moved\nnode3 c\nnode10.example.net   b\nnode2.example.net b",
        "\xef\xbb\xbfnode1,rack a\r\nNODE10,b\r\n,\r\nnode2,B,,\r\n",
        "Our racks, as of May\rHost;Group\r\"node1\";\"rack a\"\rnode10; b\rnode2 ;b\rnode1;Rack A\r",
        "| host | rack |\n|---|---|\n| node1 | rack a |\n| node10 | b |\n| node2 | b |\n",
        "node[0-1] rack a\nnode[2,10-12],b\n",
        "node1,rack a\nnode2,node10 b\n",
    };

    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_string_equal(read_groups(files[i], strlen(files[i])).text, "rack a;b;rack a;b;");
}

TEST(a_file_that_leaves_doubt_is_refused)
{
    static const char *const cases[][2] = {
        {"", "no line starts with the host node1 (and 2 more)"},
        {"a node1\nb node10\nb node2\n", "give a line HOST GROUP"},
        {"node1 a\nnode10.example.org b\nnode2 b\n", "the host node10.example.net;"},
        {"node1 a\r\nnode10\r\nnode2 b\r\n", "line 2: node10.example.net has no group"},
        {"node1 a\nnode10 b\nnode2 b\n\nnode1 b\n", "line 5: it puts node1 in 'b', and line 1 in 'a'"},
        {"node[2-1] a\n", "line 1: 'node[2-1]' has no rising range"},
        {"node1 0123456789012345678901234567890123456789012345678901234567890123456789\n", "up to 63 bytes"},
    };
    static char large[(4 << 20) + 1];

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_part(read_groups(cases[i][0], strlen(cases[i][0])).text, cases[i][1]);
    expect_part(read_groups("\xff\xfen\0o\0", 6).text, "save it as UTF-8");
    memset(large, '\n', sizeof large);
    expect_part(read_groups(large, sizeof large).text, "limit of 4 MiB");
}

TEST(a_name_cannot_steer_the_terminal)
{
    static const char file[] = "node1 a\033[2J\nnode10 b\nnode2 b\n";

    assert_string_equal(read_groups(file, strlen(file)).text, "a?[2J;b;a?[2J;b;");
}

RUN_CASES(CASE(a_file_may_be_typed_or_saved_in_many_ways), CASE(a_file_that_leaves_doubt_is_refused),
          CASE(a_name_cannot_steer_the_terminal))
