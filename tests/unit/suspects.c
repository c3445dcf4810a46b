/* What accept makes of a mesh's finding. */
#include "cluster.h"

#include "cmd/accept/suspects.h"

enum { HOSTS = 6 };

/* The paths of node2, or only that to node3, have half the rate, but not those with the spared host. */
static const char *findings_beside(const struct link_search *links, uint8_t off_cpu_pct, bool is_one_path,
                                   uint32_t spared)
{
    static char text[ERROR_SIZE];
    static struct rank_info infos[HOSTS];
    struct cluster c = cluster_open((struct cluster_shape){HOSTS, 1, 0});
    struct fleet fleet = {.checks = calloc(HOSTS + 1, sizeof *fleet.checks), .count = HOSTS};
    float bounds[HOSTS * HOSTS];

    expect(fleet.checks, "out of memory");
    for (uint32_t from = 0; from < HOSTS; from++) {
        text_copy(fleet.checks[from].host.name, NAME_SIZE, c.ends[from].host);
        for (uint32_t to = 0; to < HOSTS; to++) {
            const bool is_slow =
                is_one_path ? from == 2 && to == 3 : (from == 2 || to == 2) && from != spared && to != spared;

            if (from != to)
                c.paths[c.map.path_count++] = (struct mesh_path){
                    (uint16_t)from, (uint16_t)to, is_slow ? 200 : 390, .off_cpu_pct = off_cpu_pct};
        }
    }
    c.map.bounds = bounds;
    const struct mesh_finding found = cluster_find(&c);
    suspects_add(&fleet, &(struct rank_table){.info = infos, .count = HOSTS}, &c.map, &found, links);
    *text = '\0';
    for (const struct host_check *check = fleet.checks; check < fleet.checks + fleet.count; check++)
        for (size_t i = 0; i < finding_count_of(check); i++) {
            const struct finding *finding = &findings_of(check)[i];

            text_append(text, sizeof text, "%s %s/%s %s: %s;", level_names[finding->level], check->host.name,
                        finding->device, finding->cause, finding->evidence);
        }
    fleet_free(&fleet);
    cluster_close(&c);
    return text;
}

static const char *findings_with(uint8_t off_cpu_pct, bool is_one_path)
{
    return findings_beside(&(struct link_search){0}, off_cpu_pct, is_one_path, HOSTS);
}

TEST(beside_a_bad_link_a_port_is_a_suspect_only_if_all_its_paths_are_bad)
{
    const struct link_search links = {.searched = {{0, 5, true}}, .count = 1};

    expect_part(findings_beside(&(struct link_search){0}, 0, false, 1), "fail node2/mlx5_0 slow");
    assert_string_equal(findings_beside(&links, 0, false, 1), "");
    expect_part(findings_beside(&links, 0, false, HOSTS), "fail node2/mlx5_0 slow");
}

TEST(a_slow_port_is_a_suspect_unless_busy_cpus_explain_it)
{
    assert_string_equal(
        findings_with(20, false),
        "fail node2/mlx5_0 slow: of its 10 paths 10 are slow, at 200 Gbit/s against 389 Gbit/s;");
    assert_string_equal(findings_with(50, false),
                        "unknown /node2/mlx5_0 busy CPUs: 10 paths are slow, but their threads were off "
                        "their CPUs for up to 50% of the time;");
}

TEST(so_is_a_single_path)
{
    assert_string_equal(findings_with(0, true),
                        "fail /node2/mlx5_0>node3/mlx5_0 slow: 200 Gbit/s against 389 Gbit/s;");
    expect_part(findings_with(50, true), "unknown /node2/mlx5_0>node3/mlx5_0 busy CPUs");
}

/* Two groups of three hosts. The paths of node2 may be slow, some have a slow QP, and one retransmits. */
static const char *searches_with(bool has_slow_host, bool has_slow_qps, bool finds_a_link)
{
    static char text[ERROR_SIZE];
    static struct rank_info infos[HOSTS];
    struct cluster c = cluster_open((struct cluster_shape){HOSTS, 1, 3});
    struct link_search search = {.ranks = &(struct rank_table){.info = infos, .count = HOSTS}};
    float bounds[HOSTS * HOSTS];

    for (uint32_t from = 0; from < HOSTS; from++)
        for (uint32_t to = 0; to < HOSTS; to++)
            if (from != to)
                c.paths[c.map.path_count++] = (struct mesh_path){
                    (uint16_t)from, (uint16_t)to, has_slow_host && (from == 2 || to == 2) ? 200 : 390,
                    .has_slow_qp = has_slow_qps && (to == from + 3 || to == from + 1),
                    .has_retransmits = has_slow_qps && from == 4 && to == 1};
    c.map.bounds = bounds;
    const struct mesh_finding found = cluster_find(&c);
    *text = '\0';
    for (const struct mesh_path *path; (path = link_search_next(&search, &c.map, &found));) {
        search.searched[search.count++] = (struct searched_path){path->from, path->to, finds_a_link};
        text_append(text, sizeof text, "%u>%u ", path->from, path->to);
    }
    cluster_close(&c);
    return text;
}

TEST(links_are_searched_between_groups_where_no_port_is_at_fault)
{
    assert_string_equal(searches_with(false, false, false), "");
    assert_string_equal(searches_with(true, false, false), "");
    assert_string_equal(searches_with(false, true, false), "4>1 0>3 2>5 ");
    assert_string_equal(searches_with(true, true, false), "4>1 0>3 ");
    assert_string_equal(searches_with(false, true, true), "4>1 ");
}

RUN_CASES(CASE(beside_a_bad_link_a_port_is_a_suspect_only_if_all_its_paths_are_bad),
          CASE(links_are_searched_between_groups_where_no_port_is_at_fault),
          CASE(a_slow_port_is_a_suspect_unless_busy_cpus_explain_it), CASE(so_is_a_single_path))
