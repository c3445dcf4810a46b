/* Host lists and hostfiles, in the forms that people keep. */
#include "check.h"

#include "launch/host_list.h"

#include <sys/mman.h>
#include <unistd.h>

/* The hosts between spaces, or the error. */
static struct error expand(const char *text)
{
    struct host_list list = {0};
    struct error result = {0};

    if (host_list_read(&list, text, &result))
        for (size_t i = 0; i < list.count; i++)
            text_append(result.text, sizeof result.text, "%s%s", i ? " " : "", list.names[i]);
    host_list_free(&list);
    return result;
}

static struct error expand_file(const char *text, size_t size)
{
    const int file = memfd_create("hosts", 0);

    assert_int_equal(write(file, text, size), size);

    const struct error result = expand(phrase("@/proc/self/fd/%d", file).text);
    close(file);
    return result;
}

TEST(lists_are_those_of_slurm_and_pdsh)
{
    static const char *const cases[][2] = {
        {"node1", "node1"},
        {"node[08-11],gpu7", "node08 node09 node10 node11 gpu7"},
        {"n[9-10,003]", "n9 n10 n003"},
        {"r[1-2]n[1,3]-ib.example", "r1n1-ib.example r1n3-ib.example r2n1-ib.example r2n3-ib.example"},
        {" a, b  c,,A ", "a b c"},
        {"n[1, 2]", "n1 n2"},
        {"10.0.0.[1-2],me@b,fe80::1%ib0", "10.0.0.1 10.0.0.2 me@b fe80::1%ib0"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(expand(cases[i][0]).text, cases[i][1]);
}

TEST(a_name_is_never_an_option_or_a_command)
{
    static const char *const cases[][2] = {
        {"-oProxyCommand=x", "not a host name"},
        {"a,-v", "'-v' is not a host name"},
        {"me@-v", "not a host name"},
        {"a$(b)", "not a host name"},
        {"a`b`", "not a host name"},
        {"a|b", "not a host name"},
        {"a]", "not a host name"},
        {"etc/hosts", "given as @FILE"},
        {"n[2-1]", "no rising range"},
        {"n[1-2", "no rising range"},
        {"n[]", "no rising range"},
        {"n[a-c]", "no rising range"},
        {"n[1-99999999999]", "no rising range"},
        {"n[1-999999999]x[1-999999999]", "more than 65535 hosts"},
        {" , ", "names no host"},
        {"@/no/such/file", "No such file"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_part(expand(cases[i][0]).text, cases[i][1]);
}

TEST(files_are_read_as_they_are_kept)
{
    static const char *const files[] = {
        "n1\nn2\nn3\n",
        "# Rack 4\n\n n1 # spare\nn[2-3]",
        "n1 slots=8 max_slots=16\nn2 slots=8\nn3\tslots = 8\n",
        "n1:8\nn2:8\nn3:1\n",
        "n1\nn1\nN1\nn2\nn2\nn3\n",
        "n1 n2 n3\n",
        "n1,n2\nn3\n",
        "n1 8\nn2 8\nn3 8\n",
        "\xef\xbb\xbfHost;Rack\r\n\"n1\";a\r\n;\r\nn2;a\r\nn3;b\r\n",
        "NODELIST\rn[1-3]\r",
        "[gpus]\nn1 ansible_user=me\nn[2:3]\n",
    };

    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_string_equal(expand_file(files[i], strlen(files[i])).text, "n1 n2 n3");
}

TEST(a_file_that_leaves_doubt_is_refused)
{
    static const char *const cases[][2] = {
        {"Our GPU nodes\nn1\n", "line 1: 'GPU' follows a host"},
        {"10.0.0.1 n1\n10.0.0.2 n2\n", "line 1: 'n1' follows a host"},
        {"n1\n-n2\n", "line 2: '-n2' is not a host name"},
        {"# none\n", "names no host"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_part(expand_file(cases[i][0], strlen(cases[i][0])).text, cases[i][1]);
    expect_part(expand_file("\xff\xfen\0o\0", 6).text, "save it as UTF-8");
    expect_part(expand("@/dev/zero").text, "limit of 4 MiB");
}

RUN_CASES(CASE(lists_are_those_of_slurm_and_pdsh), CASE(a_name_is_never_an_option_or_a_command),
          CASE(files_are_read_as_they_are_kept), CASE(a_file_that_leaves_doubt_is_refused))
